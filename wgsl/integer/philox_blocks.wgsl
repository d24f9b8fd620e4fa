// Whole blocks of Philox: EACH of them for an invocation, each in one store.

// @include "philox.wgsl"

@group(0) @binding(1) var<storage, read_write> out: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  // @unroll
  for (var i = 0u; i < EACH; i++) {
    let index = (group.x * EACH + i) * 256u + thread;
    let block = philox(index);
    if index < params.count {
      out[params.out_at / 4u + index] = block;
    }
  }
}
