// Whole blocks of Philox, from a key and a counter that are in memory. `first` blocks are skipped.

// @include "philox_rounds.wgsl"

struct Params {
  first: u32,
  count: u32,
  keys_at: u32,
  counters_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> counters: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let key = vec2u(keys[params.keys_at], keys[params.keys_at + 1u]);
  let at = params.counters_at;
  let counter = vec4u(counters[at], counters[at + 1u], counters[at + 2u], counters[at + 3u]);
  for (var i = 0u; i < EACH; i++) {
    let index = (group.x * EACH + i) * 256u + thread;
    if index < params.count {
      out[params.out_at / 4u + index] = philox_block(key, counter, params.first + index);
    }
  }
}
