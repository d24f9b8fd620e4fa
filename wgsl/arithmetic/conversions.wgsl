// The tame primitives that never round, on hardware floats.

// @include "bits.wgsl"

fn tame_floor(a: u32) -> u32 {
  return bitcast<u32>(floor(bitcast<f32>(a)));
}

fn tame_to_i32(a: u32) -> i32 {
  return i32(bitcast<f32>(a));
}

fn tame_from_u32(n: u32) -> u32 {
  return bitcast<u32>(f32(n));
}
