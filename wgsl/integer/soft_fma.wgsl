// a·b + c on binary32 values, rounded once, in integers and for every input.

// @include "arithmetic/binary32.wgsl"
// @include "wide.wgsl"

// Shifts a value below 2^63 right, and sets the lowest bit if any bit was lost.
fn sticky_shift_wide(x: vec2u, places: u32) -> vec2u {
  let moved = select(x, vec2u(x.y | min(x.x, 1u), 0u), places >= 32u);
  let n = min(places, 63u) & 31u;
  let low = soft_sticky_shift(moved.x, n) | ((moved.y << 1u) << ((31u - n) & 31u));
  return vec2u(low, moved.y >> (n & 31u));
}

// Both terms are put in 64 bits, with the leading one at bit 60 or 61 and at least 14 zeros at the
// end. So the smaller loses bits only if it is too small to cancel much of the larger.
fn soft_fma(a: u32, b: u32, c: u32) -> u32 {
  let x = soft_unpack(a);
  let y = soft_unpack(b);
  let z = soft_unpack(c);
  let kinds = x.exponent + y.exponent;
  let sign = (a ^ b) & F_SIGN;
  let opposed = (sign ^ c) >= F_SIGN;
  let vanishes = min(x.exponent, y.exponent) == SOFT_ZERO;
  let product = mul_wide(select(x.significand << 7u, 0u, vanishes), y.significand << 7u);
  let addend = vec2u(0u, select(z.significand << 6u, 0u, z.exponent == SOFT_ZERO));

  let lead = kinds - 126 - z.exponent;
  let first = select(addend, product, lead > 0);
  let second = sticky_shift_wide(select(product, addend, lead > 0), u32(abs(lead)));
  let signed = select(add_wide(first, second), sub_wide(first, second), opposed);
  let sum = select(signed, sub_wide(vec2u(), signed), signed.y >= F_SIGN);

  // Shifted by 31 if the upper word is empty, which leaves its highest bit clear.
  let near = select(sum, vec2u(sum.x << 31u, sum.x >> 1u), sum.y == 0u);
  let places = countLeadingZeros(near.y) - 1u;
  let upper = (near.y << (places & 31u)) | ((near.x >> 1u) >> ((31u - places) & 31u));
  let exponent = z.exponent + max(lead, 0) - i32(places + select(0u, 31u, sum.y == 0u));
  var result = soft_pack(exponent, upper | min(near.x << (places & 31u), 1u));
  result |= (select(c, sign, lead > 0) ^ signed.y) & F_SIGN;
  result = select(result, sign & c, upper == 0u);

  let infinite = max(x.exponent, y.exponent) == SOFT_INF;
  let invalid = infinite & (vanishes | (opposed & (z.exponent == SOFT_INF)));
  result = select(select(result, c, z.exponent == SOFT_INF), sign | F_INF, infinite);
  return select(result, F_NAN, invalid | (max(max(x.exponent, y.exponent), z.exponent) == SOFT_NAN));
}
