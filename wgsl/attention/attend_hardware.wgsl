// The chains of `attend_rows.wgsl` on an adapter that fuses. `keys` are the first and the last that
// the row sees in a block, and any other is read as the nearer of those two.

// @include "attend_range.wgsl"

const SLAB = 32u;
const BATCH = 8u;

// Each key's row has a spare word, so that neighbours read from different banks. The query is last.
var<workgroup> slab: array<array<u32, SLAB + 1u>, BLOCK + 1u>;

fn quick_score(at: vec4u, keys: vec2u, thread: u32) -> Chain {
  if !fma_is_fused() {
    return Chain(0u, false);
  }
  met = vec2u();
  var sum = 0u;
  let block = keys.x - keys.x % BLOCK;
  for (var first = 0u; first < params.width; first += SLAB) {
    let column = min(first + thread % SLAB, params.width - 1u);
    let inside = first + thread % SLAB < params.width;
    let query = q[at.x + column * params.column_steps.x];
    var carried = array<u32, SLAB>();
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      let key = min(max(block + thread / SLAB + 2u * i, keys.x), keys.y);
      carried[i] = k[at.y + key * params.key_steps.y + column * params.column_steps.y];
    }
    workgroupBarrier();
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      slab[thread / SLAB + 2u * i][thread % SLAB] = carried[i];
    }
    if thread < SLAB {
      slab[BLOCK][thread] = select(0u, query, inside);
    }
    workgroupBarrier();
    for (var part = 0u; part < SLAB; part += BATCH) {
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        sum = chained(sum, admit(slab[BLOCK][part + i]), admit(slab[thread][part + i]));
      }
    }
  }
  return Chain(sum, !met_wild());
}

fn quick_sum(at: u32, keys: vec2u) -> Chain {
  if !fma_is_fused() {
    return Chain(0u, false);
  }
  met = vec2u();
  var sum = 0u;
  for (var first = keys.x - keys.x % 16u; first <= keys.y; first += 16u) {
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let value = v[at + min(max(first + i, keys.x), keys.y) * params.key_steps.z];
      let share = weights[first % BLOCK + i];
      sum = chained(sum, share, admit(select(value, 0u, share == 0u)));
    }
  }
  return Chain(sum, !met_wild());
}
