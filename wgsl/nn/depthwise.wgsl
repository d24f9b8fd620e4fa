// A convolution with so few outputs in a group that tiles would be mostly empty. An invocation
// takes four columns of ROWS rows, straight from memory.

// @include "arithmetic/auto.wgsl"
// @include "patches.wgsl"
// @include "products/ranges.wgsl"
// @include "products/guarded_fma.wgsl"

const BLOCK = 256u;

alias Cells = array<vec4u, ROWS>;

fn sum_block(start: u32, stop: u32) -> Cells {
  var sums = Cells();
  var seen = vec4u();
  for (var k = start; k < stop; k++) {
    let weights = fetch_a(k);
    let values = value_b(fetch_b(k), k);
    seen = joined(seen, joined(range_of_a(weights), range_of_b(values)));
    // @unroll
    for (var row = 0u; row < ROWS; row++) {
      sums[row] = hardware_fma4(vec4u(weights[row]), values, sums[row]);
    }
  }
  if !is_tame(seen) {
    sums = Cells();
    for (var k = start; k < stop; k++) {
      let weights = fetch_a(k);
      var values = value_b(fetch_b(k), k);
      for (var lane = 0u; lane < 4u; lane++) {
        // @unroll
        for (var row = 0u; row < ROWS; row++) {
          sums[row] = vec4u(sums[row].yzw, guarded_fma(weights[row], values.x, sums[row].x));
        }
        values = values.yzwx;
      }
    }
  }
  return sums;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let across = (params.columns + 3u) / 4u;
  let down = (params.rows + ROWS - 1u) / ROWS;
  let z = id.x / across / down;
  if z >= params.products {
    return;
  }
  let rows = id.x / across % down * ROWS + min(vec4u(0u, 1u, 2u, 3u), vec4u(ROWS - 1u));
  let columns = id.x % across + across * vec4u(0u, 1u, 2u, 3u);
  let kept = min(columns, vec4u(params.columns - 1u));
  open(z, min(rows, vec4u(params.rows - 1u)), kept);
  let at = place(rows.x, kept);
  var totals = Cells();
  if params.resumed != 0u {
    // @unroll
    for (var row = 0u; row < ROWS; row++) {
      // @unroll
      for (var lane = 0u; lane < 4u; lane++) {
        if (rows[row] < params.rows) & (columns[lane] < params.columns) {
          totals[row][lane] = out[at[lane] + row * params.row_steps.w];
        }
      }
    }
  }
  let end = depth_of(z);
  for (var start = 0u; start < end; start += BLOCK) {
    let sums = sum_block(start, min(start + BLOCK, end));
    // @unroll
    for (var row = 0u; row < ROWS; row++) {
      // @unroll
      for (var lane = 0u; lane < 4u; lane++) {
        totals[row][lane] = f_add(totals[row][lane], sums[row][lane]);
      }
    }
  }
  // @unroll
  for (var row = 0u; row < ROWS; row++) {
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      if (rows[row] < params.rows) & (columns[lane] < params.columns) {
        out[at[lane] + row * params.row_steps.w] = totals[row][lane];
      }
    }
  }
}
