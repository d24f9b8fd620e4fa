// The operands, with any strides.

// @include "attend_places.wgsl"

@group(0) @binding(3) var<storage, read> q: array<u32>;
@group(0) @binding(4) var<storage, read> k: array<u32>;
@group(0) @binding(5) var<storage, read> v: array<u32>;
@group(0) @binding(6) var<storage, read> mask: array<u32>;

// What the mask adds to a score.
fn bias_at(at: u32) -> u32 {
  let packed = params.mask_size == 1u;
  let word = mask[select(at, at / 4u, packed)];
  return select(word, select(0u, HIDDEN, ((word >> ((at * 8u) & 31u)) & 0xFFu) == 0u), packed);
}
