// a·b + c, rounded once. WGSL lets `fma` round twice, and software adapters do, so there are three
// ways to it. A module that may hold no floats includes `soft_fma.wgsl` alone.
//
//   soft_fma       any adapter, any values
//   hardware_fma4  where `fma_is_fused()` or the product is exact; tame values
//   split_fma4     any adapter; tame values, and under half the work of `soft_fma`
//
// Values are tame here if none is subnormal, the terms are below 2^126, and the sum of the factors'
// exponent fields is at least 174, unless one is zero. If `c` is a multiple of 2^-126, every value
// on the way then is too, so none is subnormal. A zero's sign is left to the adapter.

// @include "arithmetic/pins.wgsl"
// @include "integer/soft_fma.wgsl"

fn hardware_fma4(a: vec4u, b: vec4u, c: vec4u) -> vec4u {
  return bitcast<vec4u>(fma(bitcast<vec4f>(a), bitcast<vec4f>(b), bitcast<vec4f>(c)));
}

// The same in every invocation, and worked out at run time. The exact sum is 2^-70 short of a tie,
// which is lost if the product is rounded, or if the sum is rounded to float64 first.
fn fma_is_fused() -> bool {
  let odd = bitcast<u32>(opaque.one) + 1u;
  let nearly_half_ulp = bitcast<u32>(opaque.one) - (24u << 23u) - 2u;
  return hardware_fma4(vec4u(odd), vec4u(nearly_half_ulp), vec4u(odd)).x == odd;
}

// The sign is flipped as a bit. Given a float's minus, Mesa cancels `a` in (a·1 + b) − a·1.
fn tame_sub4(a: vec4u, b: vec4u) -> vec4u {
  return tame_add4(a, b ^ vec4u(F_SIGN));
}

// What `sum`, the rounded a + b, lacks (Knuth). The last step is a difference, because Mesa's
// OpenGL regroups a pinned sum whose second operand is another one that has no other use.
fn lost_in_sum4(a: vec4u, b: vec4u, sum: vec4u) -> vec4u {
  let part = tame_sub4(sum, a);
  return tame_sub4(tame_sub4(a, tame_sub4(sum, part)), tame_sub4(part, b));
}

// Boldo and Melquiond's emulation. Halves of 12 bits have exact products, which give what the
// rounded product lacks (Dekker). The two small parts are added with rounding to odd.
//
// A factor must be zero or at least 2^-103, so that its lower half is not subnormal.
fn split_fma4(a: vec4u, b: vec4u, c: vec4u) -> vec4u {
  let a_high = a & vec4u(0xFFFFF000u);
  let b_high = b & vec4u(0xFFFFF000u);
  let a_low = tame_sub4(a, a_high);
  let b_low = tame_sub4(b, b_high);
  let product = tame_mul4(a, b);
  var rest = tame_mac4(product ^ vec4u(F_SIGN), a_high, b_high);
  rest = tame_mac4(tame_mac4(tame_mac4(rest, a_high, b_low), a_low, b_high), a_low, b_low);
  let sum = tame_add4(c, product);
  let lost = lost_in_sum4(c, product, sum);
  let small = tame_add4(lost, rest);
  let least = lost_in_sum4(lost, rest, small);
  let odd = (small - ((small ^ least) >> vec4u(31u))) | vec4u(1u);
  return tame_add4(sum, select(odd, small, (least << vec4u(1u)) == vec4u()));
}
