// The `auto` arithmetic: pinned hardware floats where the operands' bits show that no subnormal,
// overflow, NaN or zero's sign can matter, and integers otherwise. The tests read operands and never
// results, because WGSL leaves a result that overflows undefined.
//
// WGSL names no rounding mode. That an adapter rounds to nearest even is for the self-test to show.

// @include "pins.wgsl"
// @include "binary32.wgsl"

const GUARDED = true;

// With the larger operand from 2^-100 up to 2^127, a sum is finite, a subnormal operand is too
// small to move it, and it is either normal or an exact cancellation.
fn f_add(a: u32, b: u32) -> u32 {
  var sum = tame_add(a, b);
  let larger = max(a << 1u, b << 1u);
  if (larger - (27u << 24u) >= (227u << 24u)) | ((a ^ b) == F_SIGN) {
    sum = a & b & F_SIGN;
    if larger != 0u {
      sum = soft_add(a, b);
    }
  }
  return sum;
}

// With both operands from 2^-63 up to 2^63, a product is normal. That test is the cheap one. A
// closer look then spares the integers for zeros, and for normal operands with a normal product.
fn f_mul(a: u32, b: u32) -> u32 {
  var product = tame_mul(a, b);
  if max((a << 1u) - (64u << 24u), (b << 1u) - (64u << 24u)) >= (126u << 24u) {
    let small = min(a & F_MAGNITUDE, b & F_MAGNITUDE);
    let large = max(a & F_MAGNITUDE, b & F_MAGNITUDE);
    let beyond = (small + large) - (128u << 23u) >= (253u << 23u);
    if (small == 0u) & (large < F_INF) {
      product = (a ^ b) & F_SIGN;
    } else if beyond | (small < F_NORMAL) | (large >= F_INF) {
      product = soft_mul(a, b);
    }
  }
  return product;
}
