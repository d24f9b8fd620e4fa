// The guard on what is multiplied in hardware. If every factor is zero or from 2^-40 up to 2^40, so
// that it is a multiple of 2^-63, no sum of products is subnormal, and none reaches 2^92.

// @include "float/fma.wgsl"

// The least magnitude that is not zero, negated, and the greatest.
var<private> met: vec2u;

fn admit(x: u32) -> u32 {
  met = max(met, vec2u(0u - (x << 1u), x << 1u));
  return x;
}

fn admit4(x: vec4u) -> vec4u {
  return vec4u(admit(x.x), admit(x.y), admit(x.z), admit(x.w));
}

fn chained(sum: u32, a: u32, b: u32) -> u32 {
  return hardware_fma4(vec4u(a), vec4u(b), vec4u(sum)).x;
}

fn met_wild() -> bool {
  return ((0u - met.x) - 1u < (87u << 24u) - 1u) | (met.y >= (167u << 24u));
}
