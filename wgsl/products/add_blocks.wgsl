// Adds up the blocks of a product that was split along k. Its A holds their sums: a row-major
// matrix for each k.

// @include "stacks.wgsl"

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= params.rows * params.columns {
    return;
  }
  let product = product_at(id.z);
  let to = product.z + dot(vec2u(id.x / params.columns, id.x % params.columns), params.out_strides);
  var total = 0u;
  if params.resumed != 0u {
    total = out[to];
  }
  for (var first = 0u; first < params.depth; first += AHEAD) {
    var sums = array<u32, AHEAD>();
    // @unroll
    for (var i = 0u; i < AHEAD; i++) {
      sums[i] = a[product.x + id.x + min(first + i, params.depth - 1u) * params.strides.y];
    }
    // @unroll
    for (var i = 0u; i < AHEAD; i++) {
      total = f_add(total, select(0u, sums[i], first + i < params.depth));
    }
  }
  out[to] = total;
}
