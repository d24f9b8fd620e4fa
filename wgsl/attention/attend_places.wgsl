// Where the operands' elements are, for the kernels that work out scores.

// @include "attend.wgsl"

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
