// What hardened shaders call, beside the library's own routines. None has a loop, since Mesa ends
// all of an invocation's loops after a fixed count of passes.

// @include "arithmetic/binary32.wgsl"

fn soft_sub(a: u32, b: u32) -> u32 {
  return soft_add(a, b ^ F_SIGN);
}

// Long division in base 256: a leading one, then 24 more bits.
fn soft_quotient(a: u32, b: u32) -> u32 {
  let x = soft_unpack(a);
  let y = soft_unpack(b);
  let smaller = u32(x.significand < y.significand);
  let first = (x.significand * (1u + smaller) - y.significand) << 8u;
  let second = (first % y.significand) << 8u;
  let third = (second % y.significand) << 8u;
  let upper = ((256u + first / y.significand) << 8u) + second / y.significand;
  let digits = (((upper << 8u) + third / y.significand) << 6u) | min(third % y.significand, 1u);
  let magnitude = soft_pack(x.exponent - y.exponent + 126 - i32(smaller), digits);
  let alike = (x.exponent == y.exponent) & ((x.exponent == SOFT_ZERO) | (x.exponent == SOFT_INF));
  return select(((a ^ b) & F_SIGN) | magnitude, F_NAN, alike | f_unordered(a, b));
}

// One more bit of a root. It takes and gives the radicand's unread bits, the rest, and the root.
fn root_bit(state: vec3u) -> vec3u {
  let rest = (state.y << 2u) | (state.x >> 30u);
  let trial = (state.z << 2u) | 1u;
  return vec3u(state.x << 2u, min(rest, rest - trial), (state.z << 1u) | u32(rest >= trial));
}

fn root_bits(state: vec3u) -> vec3u {
  return root_bit(root_bit(root_bit(root_bit(root_bit(state)))));
}

fn soft_root(a: u32) -> u32 {
  let x = soft_unpack(a);
  let biased = bitcast<u32>(x.exponent + 127);
  let start = vec3u((x.significand << 7u) * (1u + (biased & 1u)), 0u, 0u);
  let end = root_bits(root_bits(root_bits(root_bits(root_bits(start)))));
  let result = soft_round((biased >> 1u) - 1u, (end.z << 6u) | min(end.y, 1u));
  return select(select(result, F_NAN, a > F_INF), a, (a == F_INF) | ((a << 1u) == 0u));
}

fn soft_to_whole(a: u32) -> u32 {
  return bitcast<u32>(soft_to_i32(a));
}

fn soft_from_whole(n: u32) -> u32 {
  return soft_from_u32(min(n, 0u - n)) | (n & F_SIGN);
}

// Zero, though no compiler can tell: no two squares add up to 3, even when they wrap.
fn hidden_zero(grid: vec3u) -> u32 {
  return select(0u, grid.z, grid.x * grid.x + grid.y * grid.y == 3u);
}

var<private> always: bool;

var<private> pin_one: f32;

var<private> pin_minus_zero: f32;

fn set_pins(zero: u32) {
  pin_one = bitcast<f32>(F_ONE + zero);
  pin_minus_zero = bitcast<f32>(F_SIGN + zero);
}

// A sum is a·1 + b and a product is a·b + (−0), with a 1 and a −0 that are known only at run time.
// That leaves a compiler nothing to fuse, cancel or regroup.
fn pinned_add(a: u32, b: u32) -> u32 {
  return bitcast<u32>(fma(bitcast<f32>(a), pin_one, bitcast<f32>(b)));
}

fn pinned_sub(a: u32, b: u32) -> u32 {
  return bitcast<u32>(fma(bitcast<f32>(a), pin_one, -bitcast<f32>(b)));
}

fn pinned_mul(a: u32, b: u32) -> u32 {
  return bitcast<u32>(fma(bitcast<f32>(a), bitcast<f32>(b), pin_minus_zero));
}

fn pinned_floor(a: u32) -> u32 {
  return bitcast<u32>(floor(bitcast<f32>(a)));
}

fn pinned_to_whole(a: u32) -> u32 {
  return bitcast<u32>(i32(bitcast<f32>(a)));
}

fn pinned_from_whole(n: u32) -> u32 {
  return bitcast<u32>(f32(bitcast<i32>(n)));
}

const DOUBTFUL = 227u << 24u;

// Below the bound for a result from 2^-100 up to 2^127, which hardware has right. An operand that
// was flushed is too small to move such a sum, and would have made a product zero.
fn doubt(result: u32) -> u32 {
  return result * 2u - (27u << 24u);
}

// Zeros and exact cancellations are common, and need no rounding.
fn careful_add(a: u32, b: u32) -> u32 {
  var sum = a & b & F_SIGN;
  if ((a | b) * 2u != 0u) & (((a ^ b) != F_SIGN) | ((a & F_MAGNITUDE) >= F_INF)) {
    sum = soft_add(a, b);
  }
  return sum;
}

fn guarded_add(a: u32, b: u32) -> u32 {
  var sum = pinned_add(a, b);
  if doubt(sum) >= DOUBTFUL {
    sum = careful_add(a, b);
  }
  return sum;
}

fn guarded_sub(a: u32, b: u32) -> u32 {
  var difference = pinned_sub(a, b);
  if doubt(difference) >= DOUBTFUL {
    difference = careful_add(a, b ^ F_SIGN);
  }
  return difference;
}

fn guarded_mul(a: u32, b: u32) -> u32 {
  var product = pinned_mul(a, b);
  if doubt(product) >= DOUBTFUL {
    product = (a ^ b) & F_SIGN;
    if (min(a * 2u, b * 2u) != 0u) | (max(a & F_MAGNITUDE, b & F_MAGNITUDE) >= F_INF) {
      product = soft_mul(a, b);
    }
  }
  return product;
}

// The hardware only guesses a significand. Its remainder is exact in integers, and brings any such
// guess to the rounded result.
fn guarded_quotient(a: u32, b: u32) -> u32 {
  let top = (a & 0x7FFFFFu) | F_NORMAL;
  let bottom = (b & 0x7FFFFFu) | F_NORMAL;
  let smaller = u32(top < bottom);
  let dividend = (top << 23u) * (1u + smaller);
  let inverse = 1.0 / bitcast<f32>(bottom + (149u << 23u));
  var q = bitcast<u32>(bitcast<f32>(top + ((smaller + 172u) << 23u)) * inverse) - (149u << 23u);
  q += bitcast<u32>(i32(f32(bitcast<i32>(dividend - q * bottom)) * inverse));
  let twice = bitcast<i32>((dividend - q * bottom) * 2u);
  q = q + u32(twice > i32(bottom)) - u32(twice < -i32(bottom));

  let above = (a << 1u) >> 24u;
  let below = (b << 1u) >> 24u;
  let exponent = above - below + 126u - smaller;
  let zero = (a << 1u) == 0u;
  var quotient = ((a ^ b) & F_SIGN) | select((exponent << 23u) + q, 0u, zero);
  if max(select(max(above - 1u, exponent), 0u, zero), below - 1u) >= 253u {
    quotient = soft_quotient(a, b);
  }
  return quotient;
}

// As a quotient is: a guess, and then its exact remainder.
fn guarded_root(a: u32) -> u32 {
  let field = a >> 23u;
  let even = ~field & 1u;
  let significand = (a & 0x7FFFFFu) | F_NORMAL;
  let radicand = (significand << 23u) * (1u + even);
  let scaled = bitcast<f32>(significand + ((even + 172u) << 23u));
  let inverse = inverseSqrt(scaled);
  var r = bitcast<u32>(scaled * inverse) - (149u << 23u);
  r += bitcast<u32>(i32(f32(bitcast<i32>(radicand - r * r)) * (0.5 * inverse)));
  let rest = bitcast<i32>(radicand - r * r);
  r = r + u32(rest > i32(r)) - u32(rest <= -i32(r));

  let zero = (a << 1u) == 0u;
  var root = select((((field + 125u) >> 1u) << 23u) + r, a, zero);
  if !zero & (field - 1u >= 254u) {
    root = soft_root(a);
  }
  return root;
}
