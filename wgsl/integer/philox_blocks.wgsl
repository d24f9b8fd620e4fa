// Whole blocks of Philox: one for each invocation, in one store.

// @include "philox.wgsl"

@group(0) @binding(1) var<storage, read_write> out: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < params.count {
    out[params.out_at / 4u + id.x] = philox(id.x);
  }
}
