// The operands, for the kernels that work out scores.

// @include "attend.wgsl"

@group(0) @binding(3) var<storage, read> q: array<u32>;
@group(0) @binding(4) var<storage, read> k: array<u32>;
@group(0) @binding(5) var<storage, read> v: array<u32>;
@group(0) @binding(6) var<storage, read> mask: array<u32>;
@group(0) @binding(8) var<storage, read> pages: array<u32>;

// Where a row's elements of q, k, v and the mask begin.
fn places_of(index: vec4u) -> vec4u {
  return params.starts + vec4u(
    moved(index, params.q_strides),
    moved(index, params.k_strides),
    moved(index, params.v_strides),
    moved(index, params.mask_strides),
  );
}

// The same, moved so that the keys of this block are found in their page.
fn paged(at: vec4u, index: vec4u, block: u32) -> vec4u {
  let paging = params.paging;
  if paging.w == 0u {
    return at;
  }
  let page = pages[paging.x + index.x * paging.y + (params.first_key + block) / BLOCK * paging.z];
  return at + (min(page, paging.w - 1u) * BLOCK - block) * params.key_steps * vec4u(0u, 1u, 1u, 0u);
}

// What the mask adds to a score.
fn bias_at(at: u32) -> u32 {
  let packed = params.mask_size == 1u;
  let word = mask[select(at, at / 4u, packed)];
  return select(word, select(0u, HIDDEN, ((word >> ((at * 8u) & 31u)) & 0xFFu) == 0u), packed);
}
