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

// sum + a·b, with the product rounded first.
fn tame_mac4(sum: vec4u, a: vec4u, b: vec4u) -> vec4u {
  return vec4u(
    soft_add(sum.x, soft_mul(a.x, b.x)),
    soft_add(sum.y, soft_mul(a.y, b.y)),
    soft_add(sum.z, soft_mul(a.z, b.z)),
    soft_add(sum.w, soft_mul(a.w, b.w)),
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
