// The step of a matrix product whose products are all exact. Rounding one changes nothing, so it
// may be fused with its sum: one instruction in place of two.

// @include "bits.wgsl"

fn tame_mac4(sum: vec4u, a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(fma(bitcast<vec4f>(a), bitcast<vec4f>(b), bitcast<vec4f>(sum)));
}
