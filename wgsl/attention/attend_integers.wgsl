// In `soft`, `attend_rows.wgsl` has no quick way to its chains.

// @include "integer/soft_fma.wgsl"

fn quick_score(at: vec4u, keys: vec2u, thread: u32) -> Chain {
  return Chain(0u, false);
}

fn quick_sum(at: u32, keys: vec2u) -> Chain {
  return Chain(0u, false);
}
