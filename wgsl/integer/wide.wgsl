// Integers wider than a word. A 64-bit value is a vec2u, with the low word in `x`.

// a + b, and the carry in `y`.
fn add_carry(a: u32, b: u32) -> vec2u {
  let sum = a + b;
  return vec2u(sum, u32(sum < a));
}

// The sum of two 64-bit values, mod 2^64.
fn add_wide(a: vec2u, b: vec2u) -> vec2u {
  return add_carry(a.x, b.x) + vec2u(0u, a.y + b.y);
}

// The difference of two 64-bit values, mod 2^64.
fn sub_wide(a: vec2u, b: vec2u) -> vec2u {
  return vec2u(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

// The 64-bit product of two unsigned words.
fn mul_wide(a: u32, b: u32) -> vec2u {
  let first = (a >> 16u) * (b & 0xFFFFu) + (((a & 0xFFFFu) * (b & 0xFFFFu)) >> 16u);
  let second = (a & 0xFFFFu) * (b >> 16u) + (first & 0xFFFFu);
  return vec2u(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

// The 64-bit two's-complement product of two signed words.
fn mul_wide_signed(a: i32, b: i32) -> vec2u {
  let x = bitcast<u32>(a);
  let y = bitcast<u32>(b);
  return mul_wide(x, y) - vec2u(0u, select(0u, y, a < 0) + select(0u, x, b < 0));
}
