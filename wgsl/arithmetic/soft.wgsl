// The `soft` arithmetic: every primitive in integers, so its bits rest on the specification alone.
//
// Each arithmetic defines these same names. `f_add` and `f_mul` take any values. A kernel calls a
// `tame_` primitive where it has shown that no infinity or NaN can arise, and that neither a
// flushed subnormal nor the sign of a zero can reach its result. Where `GUARDED` is true, that is
// for the kernel to test at run time.

// @include "binary32.wgsl"

const GUARDED = false;

fn f_add(a: u32, b: u32) -> u32 {
  return soft_add(a, b);
}

fn f_mul(a: u32, b: u32) -> u32 {
  return soft_mul(a, b);
}

fn tame_add(a: u32, b: u32) -> u32 {
  return soft_add(a, b);
}

fn tame_mul(a: u32, b: u32) -> u32 {
  return soft_mul(a, b);
}

// The parts of a normal value. Any other gets an exponent that no normal product has.
fn normal_parts(a: u32) -> SoftParts {
  let field = (a << 1u) >> 24u;
  return SoftParts((a & 0x7FFFFFu) | F_NORMAL, select(i32(field), SOFT_INF, field - 1u >= 254u));
}

// `soft_mul`, in fewer instructions where the factors and their product are normal.
fn usual_mul(a: u32, b: u32) -> u32 {
  let product = soft_product(normal_parts(a), normal_parts(b));
  let exponent = bitcast<u32>(product.exponent);
  var result = ((a ^ b) & F_SIGN) | soft_round(exponent, product.significand);
  if exponent > 253u {
    result = soft_mul(a, b);
  }
  return result;
}

// sum + a·b, with the product rounded first.
fn tame_mac4(sum: vec4u, a: vec4u, b: vec4u) -> vec4u {
  return vec4u(
    soft_add(sum.x, usual_mul(a.x, b.x)),
    soft_add(sum.y, usual_mul(a.y, b.y)),
    soft_add(sum.z, usual_mul(a.z, b.z)),
    soft_add(sum.w, usual_mul(a.w, b.w)),
  );
}

fn tame_floor(a: u32) -> u32 {
  return soft_floor(a);
}

fn tame_to_i32(a: u32) -> i32 {
  return soft_to_i32(a);
}

// `n` is below 2^24, so it converts exactly.
fn tame_from_u32(n: u32) -> u32 {
  return soft_from_u32(n);
}
