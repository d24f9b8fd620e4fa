// The `native` arithmetic: hardware floats with no pins. It is the control.

// @include "conversions.wgsl"
// @include "unguarded.wgsl"

fn tame_add(a: u32, b: u32) -> u32 {
  return bitcast<u32>(bitcast<f32>(a) + bitcast<f32>(b));
}

fn tame_mul(a: u32, b: u32) -> u32 {
  return bitcast<u32>(bitcast<f32>(a) * bitcast<f32>(b));
}

fn tame_add4(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(bitcast<vec4f>(a) + bitcast<vec4f>(b));
}

fn tame_mul4(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(bitcast<vec4f>(a) * bitcast<vec4f>(b));
}

fn tame_mac4(sum: vec4u, a: vec4u, b: vec4u) -> vec4u {
  return tame_add4(sum, tame_mul4(a, b));
}
