// The tame primitives on hardware floats, pinned. A product is a·b + (−0) and a sum is a·1 + b,
// where the 1 and the −0 are known only at run time. Each is one instruction that rounds as the
// plain operation does, whether or not `fma` is fused, and leaves a compiler nothing to fuse,
// cancel or regroup.

// @include "conversions.wgsl"

struct Opaque {
  one: f32,
  minus_zero: f32,
}

@group(0) @binding(15) var<uniform> opaque: Opaque;

fn tame_add(a: u32, b: u32) -> u32 {
  return bitcast<u32>(fma(bitcast<f32>(a), opaque.one, bitcast<f32>(b)));
}

fn tame_mul(a: u32, b: u32) -> u32 {
  return bitcast<u32>(fma(bitcast<f32>(a), bitcast<f32>(b), opaque.minus_zero));
}

fn tame_add4(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(fma(bitcast<vec4f>(a), vec4f(opaque.one), bitcast<vec4f>(b)));
}

fn tame_mul4(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(fma(bitcast<vec4f>(a), bitcast<vec4f>(b), vec4f(opaque.minus_zero)));
}

fn tame_mac4(sum: vec4u, a: vec4u, b: vec4u) -> vec4u {
  return tame_add4(sum, tame_mul4(a, b));
}
