// Adds up the blocks of a product that was split along k. Its A holds their sums: a row-major
// matrix for each k.

// @include "stacks.wgsl"

var<private> total: u32;

// Adds so many sums if they and the total are zero, or from 2^-103 up to 2^120. Each partial total
// is then a finite multiple of 2^-126, and so is not subnormal.
fn add_quickly(at: u32, count: u32) -> bool {
  var sum = total;
  var least = 2u * total - 1u;
  var greatest = 2u * total;
  // @unroll
  for (var i = 0u; i < AHEAD; i++) {
    let x = select(0u, a[at + min(i, count - 1u) * params.strides.y], i < count);
    least = min(least, 2u * x - 1u);
    greatest = max(greatest, 2u * x);
    sum = tame_add(sum, x);
  }
  let tame = (least >= (24u << 24u) - 1u) & (greatest < (247u << 24u));
  // A total from +0 never reaches −0.
  total = select(total, select(sum, 0u, sum == F_SIGN), tame);
  return tame;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= params.rows * params.columns {
    return;
  }
  let product = product_at(id.z);
  let to = product.z + dot(vec2u(id.x / params.columns, id.x % params.columns), params.out_strides);
  if params.resumed != 0u {
    total = out[to];
  }
  for (var first = 0u; first < params.depth; first += AHEAD) {
    let at = product.x + id.x + first * params.strides.y;
    let count = min(params.depth - first, AHEAD);
    if !(GUARDED && add_quickly(at, count)) {
      for (var i = 0u; i < count; i++) {
        total = f_add(total, a[at + i * params.strides.y]);
      }
    }
  }
  out[to] = total;
}
