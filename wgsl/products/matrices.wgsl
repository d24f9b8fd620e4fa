// A source for `walk.wgsl`: matrices of floats. In a module for ANY_KINDS either may have 16 bits.
// In the others, which are quicker, A is float32 and B is of the module's KIND.

// @include "stacks.wgsl"
// @include "widening.wgsl"

var<private> lines_a: vec4u;
var<private> lines_b: vec4u;
var<private> origin: u32;

fn kinds() -> vec2u {
  return select(vec2u(0u, KIND), params.kinds, ANY_KINDS);
}

fn open(z: u32, rows: vec4u, columns: vec4u) {
  let product = product_at(z);
  lines_a = product.x + rows * params.strides.x;
  lines_b = product.y + columns * params.strides.z;
  origin = product.z;
}

fn k_is_adjacent() -> vec2<bool> {
  return params.strides.yw == vec2u(1u);
}

fn fetch_a(k: u32) -> vec4u {
  return words_of_a(words_of(lines_a + k * params.strides.y, kinds().x));
}

fn fetch_b(k: u32) -> vec4u {
  return words_of_b(words_of(lines_b + k * params.strides.w, kinds().y));
}

fn value_a(fetched: vec4u, k: u32) -> vec4u {
  return widened(fetched, lines_a + k * params.strides.y, kinds().x);
}

fn value_b(fetched: vec4u, k: u32) -> vec4u {
  return widened(fetched, lines_b + k * params.strides.w, kinds().y);
}

fn place(row: u32, columns: vec4u) -> vec4u {
  return origin + row * params.out_strides.x + columns * params.out_strides.y;
}

fn finish(at: u32, row: u32, column: u32, total: u32) {
  out[at] = total;
}
