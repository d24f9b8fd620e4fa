// Gathers the range of `ranges.wgsl` in the fewest instructions, for loops whose speed counts.

// @include "ranges.wgsl"

// Of A and of B, the least doubled magnitude less one, so that a zero is the greatest.
var<private> least_seen = vec2u(0xFFFFFFFFu);

// The greatest word as signed and as unsigned: the largest positive value, and any negative one.
var<private> highest_seen: i32;
var<private> lowest_seen: u32;
var<private> bits_seen: u32;

// Returns the new least.
fn watch(x: vec4u, least: u32) -> u32 {
  let signed = bitcast<vec4i>(x);
  highest_seen = max(max(max(max(highest_seen, signed.x), signed.y), signed.z), signed.w);
  lowest_seen = max(max(max(max(lowest_seen, x.x), x.y), x.z), x.w);
  bits_seen = bits_seen | x.x | x.y | x.z | x.w;
  let sizes = x + x - 1u;
  return min(min(min(min(least, sizes.x), sizes.y), sizes.z), sizes.w);
}

fn watch_a(quad: vec4u) {
  least_seen.x = watch(quad, least_seen.x);
}

fn watch_b(quad: vec4u) {
  least_seen.y = watch(quad, least_seen.y);
}

fn watched() -> vec4u {
  return vec4u(~least_seen, max(bitcast<u32>(highest_seen) << 1u, lowest_seen << 1u), bits_seen);
}
