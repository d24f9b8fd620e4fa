// Stacks of matrices, bound as single words.

// @include "places.wgsl"

@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

fn words_of_a(at: vec4u) -> vec4u {
  return vec4u(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn words_of_b(at: vec4u) -> vec4u {
  return vec4u(b[at.x], b[at.y], b[at.z], b[at.w]);
}
