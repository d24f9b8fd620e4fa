// Whether the hardware's own `fma` gives the blocked product of some factors.
//
// A range holds what was seen of them: the negated least magnitude but zero, of A and of B; the
// greatest of either; and every bit that was set. Magnitudes are doubled, which drops the sign.

// @include "float/fma.wgsl"

fn most_of(x: vec4u) -> u32 {
  return max(max(x.x, x.y), max(x.z, x.w));
}

fn joined(x: vec4u, y: vec4u) -> vec4u {
  return vec4u(max(x.xyz, y.xyz), x.w | y.w);
}

fn range_of_a(quad: vec4u) -> vec4u {
  let sizes = quad + quad;
  return vec4u(most_of(vec4u() - sizes), 0u, most_of(sizes), quad.x | quad.y | quad.z | quad.w);
}

fn range_of_b(quad: vec4u) -> vec4u {
  return range_of_a(quad).yxzw;
}

// With exponent fields that add up to 174, a product is a multiple of 2^-126. So is every sum of
// such, which is therefore not subnormal. Below 2^55, no dispatch has enough of them to overflow.
// An adapter that rounds a product changes nothing if the factors have 12 bits each.
fn is_tame(range: vec4u) -> bool {
  let least = select((vec2u() - range.xy) >> vec2u(24u), vec2u(255u), range.xy == vec2u());
  let normal = min(least.x, least.y) != 0u;
  let rounds_once = fma_is_fused() | ((range.w & 0xFFFu) == 0u);
  return normal & (least.x + least.y >= 174u) & (range.z < (182u << 24u)) & rounds_once;
}
