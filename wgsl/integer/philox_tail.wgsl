// The first `count` words of one block of Philox, where an array ends inside it.

// @include "philox.wgsl"

@group(0) @binding(1) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) word: u32) {
  if word < params.count {
    out[params.out_at + word] = philox(0u)[word];
  }
}
