// IEEE 754 binary32 in integers: round to nearest even, with subnormals, signed zeros and
// infinities. Every NaN that comes out is F_NAN.
//
// On the way to a result, a significand has its leading one at bit 30 and seven bits below its
// last place, and the exponent is the field's value less one: adding the two carries that one in.

// @include "bits.wgsl"

// Shifts right, and sets the lowest bit if any bit was lost.
fn soft_sticky_shift(significand: u32, places: u32) -> u32 {
  let n = min(places, 31u);
  let kept = significand >> (n & 31u);
  return kept | min(significand - (kept << (n & 31u)), 1u);
}

// An odd last place sets the lowest bit, which turns a tie into more than half.
fn soft_round(exponent: u32, significand: u32) -> u32 {
  return (exponent << 23u) + (((significand | ((significand >> 7u) & 1u)) + 0x3Fu) >> 7u);
}

// Rounds at any exponent: to a subnormal or zero below the range, and to infinity above it.
fn soft_pack(exponent: i32, significand: u32) -> u32 {
  let field = clamp(exponent, 0, 254);
  let below = u32(max(-exponent, 0));
  return min(soft_round(u32(field), soft_sticky_shift(significand, below)), F_INF);
}

// Exponents so far out that a sum or difference of two still tells what kinds of value met.
const SOFT_ZERO = -1000i;
const SOFT_INF = 2000i;
const SOFT_NAN = 8000i;

// A magnitude as significand · 2^(exponent − 150), with the leading one at bit 23.
struct SoftParts {
  significand: u32,
  exponent: i32,
}

fn soft_unpack(a: u32) -> SoftParts {
  let magnitude = a & F_MAGNITUDE;
  let places = max(countLeadingZeros(magnitude), 8u) - 8u;
  var exponent = i32(max(magnitude >> 23u, 1u)) - i32(places);
  exponent = select(exponent, SOFT_ZERO, magnitude == 0u);
  exponent = select(exponent, SOFT_INF, magnitude == F_INF);
  exponent = select(exponent, SOFT_NAN, magnitude > F_INF);
  return SoftParts(((magnitude << (places & 31u)) & 0x7FFFFFu) | 0x800000u, exponent);
}

fn soft_add(a: u32, b: u32) -> u32 {
  let large = max(a & F_MAGNITUDE, b & F_MAGNITUDE);
  let small = min(a & F_MAGNITUDE, b & F_MAGNITUDE);
  let sign = select(b, a, large == (a & F_MAGNITUDE)) & F_SIGN;
  let opposed = (a ^ b) >= F_SIGN;
  // A subnormal has the exponent of the smallest normal value, and no leading one.
  let exponent = max(large >> 23u, 1u);
  let lower = max(small >> 23u, 1u);
  let first = large * 64u - (exponent - 1u) * 0x20000000u;
  let second = soft_sticky_shift(small * 64u - (lower - 1u) * 0x20000000u, exponent - lower);
  let sum = select(first + second, first - second, opposed);
  let places = min(countLeadingZeros(sum) - 1u, exponent);
  var result = sign | soft_round(exponent - places, sum << (places & 31u));
  if (sum == 0u) | (exponent >= 254u) {
    result = sign | select(min(result & F_MAGNITUDE, F_INF), F_INF, large == F_INF);
    result = select(result, a & b & F_SIGN, (sum == 0u) & (large < F_INF));
    result = select(result, F_NAN, (large > F_INF) | ((small == F_INF) & opposed));
  }
  return result;
}

// The top 31 bits of the 48-bit product, from pieces that each fit a word. The exponent is ready
// for rounding.
fn soft_product(x: SoftParts, y: SoftParts) -> SoftParts {
  let upper = x.significand >> 8u;
  let middle = upper * (y.significand & 0x1FFu) + (((x.significand & 0xFFu) * y.significand) >> 8u);
  let top = upper * (y.significand >> 9u) + (middle >> 9u);
  let carry = top >> 30u;
  let significand = (top * (2u - carry)) | min((x.significand << 15u) * y.significand, 1u);
  return SoftParts(significand, x.exponent + (y.exponent - 128) + i32(carry));
}

fn soft_mul(a: u32, b: u32) -> u32 {
  let x = soft_unpack(a);
  let y = soft_unpack(b);
  let product = soft_product(x, y);
  let kinds = x.exponent + y.exponent;
  let invalid = (kinds == SOFT_ZERO + SOFT_INF) | (kinds >= SOFT_ZERO + SOFT_NAN);
  let magnitude = soft_pack(product.exponent, product.significand);
  return select(((a ^ b) & F_SIGN) | magnitude, F_NAN, invalid);
}

fn soft_div(a: u32, b: u32) -> u32 {
  let x = soft_unpack(a);
  let y = soft_unpack(b);
  let smaller = u32(x.significand < y.significand);
  // Long division in base 256: a leading one, then 24 more bits.
  var rest = x.significand * (1u + smaller) - y.significand;
  var quotient = 1u;
  for (var digit = 0u; digit < 3u; digit++) {
    quotient = (quotient << 8u) + (rest << 8u) / y.significand;
    rest = (rest << 8u) % y.significand;
  }
  let exponent = x.exponent - y.exponent + 126 - i32(smaller);
  let magnitude = soft_pack(exponent, (quotient << 6u) | min(rest, 1u));
  let alike = (x.exponent == y.exponent) & ((x.exponent == SOFT_ZERO) | (x.exponent == SOFT_INF));
  return select(((a ^ b) & F_SIGN) | magnitude, F_NAN, alike | f_unordered(a, b));
}

fn soft_sqrt(a: u32) -> u32 {
  let x = soft_unpack(a);
  let biased = bitcast<u32>(x.exponent + 127);
  // One bit of the root for each pair of the radicand's bits, from the top.
  var radicand = (x.significand << 7u) * (1u + (biased & 1u));
  var rest = 0u;
  var root = 0u;
  for (var round = 0u; round < 5u; round++) {
    // @unroll
    for (var bit = 0u; bit < 5u; bit++) {
      rest = (rest << 2u) | (radicand >> 30u);
      radicand <<= 2u;
      let trial = (root << 2u) | 1u;
      root = (root << 1u) | u32(rest >= trial);
      rest = min(rest, rest - trial);
    }
  }
  let result = soft_round((biased >> 1u) - 1u, (root << 6u) | min(rest, 1u));
  return select(select(result, F_NAN, a > F_INF), a, (a == F_INF) | ((a << 1u) == 0u));
}

// a · 2^power, rounded once.
fn soft_scale(a: u32, power: i32) -> u32 {
  let x = soft_unpack(a);
  let magnitude = soft_pack(x.exponent - 1 + clamp(power, -400, 400), x.significand << 7u);
  return select((a & F_SIGN) | magnitude, F_NAN, f_is_nan(a));
}

fn soft_floor(a: u32) -> u32 {
  let field = (a >> 23u) & 0xFFu;
  let fraction = 0x7FFFFFu >> ((clamp(field, 127u, 150u) - 127u) & 31u);
  let whole = (a + select(0u, fraction, a >= F_SIGN)) & ~fraction;
  let below_one = select(a & F_SIGN, F_SIGN | F_ONE, a > F_SIGN);
  return select(select(whole, below_one, field < 127u), F_NAN, f_is_nan(a));
}

// Rounds toward zero. The magnitude must be below 2^31.
fn soft_to_i32(a: u32) -> i32 {
  let places = min(158u - ((a >> 23u) & 0xFFu), 32u);
  let whole = i32(select(((a << 8u) | F_SIGN) >> (places & 31u), 0u, places == 32u));
  return select(whole, -whole, a >= F_SIGN);
}

fn soft_from_u32(n: u32) -> u32 {
  let places = countLeadingZeros(n);
  let result = soft_round(157u - places, soft_sticky_shift(n << (places & 31u), 1u));
  return select(result, 0u, n == 0u);
}
