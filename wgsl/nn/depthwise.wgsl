// A convolution with so few outputs in a group that tiles would be mostly empty. An invocation
// takes four columns of one row, straight from memory.

// @include "arithmetic/auto.wgsl"
// @include "patches.wgsl"
// @include "products/ranges.wgsl"
// @include "products/guarded_fma.wgsl"

const BLOCK = 256u;

fn sum_block(start: u32, stop: u32) -> vec4u {
  var sums = vec4u();
  var seen = vec4u();
  for (var k = start; k < stop; k++) {
    let weight = fetch_a(k).xxxx;
    let values = fetch_b(k);
    seen = joined(seen, joined(range_of_a(weight), range_of_b(values)));
    sums = hardware_fma4(weight, values, sums);
  }
  if !is_tame(seen) {
    sums = vec4u();
    for (var k = start; k < stop; k++) {
      let weight = fetch_a(k).x;
      var values = fetch_b(k);
      for (var lane = 0u; lane < 4u; lane++) {
        sums = vec4u(sums.yzw, guarded_fma(weight, values.x, sums.x));
        values = values.yzwx;
      }
    }
  }
  return sums;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let across = (params.columns + 3u) / 4u;
  let z = id.x / across / params.rows;
  if z >= params.products {
    return;
  }
  let row = id.x / across % params.rows;
  let columns = id.x % across + across * vec4u(0u, 1u, 2u, 3u);
  let kept = min(columns, vec4u(params.columns - 1u));
  open(z, vec4u(row), kept);
  let at = place(row, kept);
  var totals = vec4u();
  // @unroll
  for (var lane = 0u; lane < 4u; lane++) {
    if (params.resumed != 0u) & (columns[lane] < params.columns) {
      totals[lane] = out[at[lane]];
    }
  }
  let end = depth_of(z);
  for (var start = 0u; start < end; start += BLOCK) {
    let sums = sum_block(start, min(start + BLOCK, end));
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      totals[lane] = f_add(totals[lane], sums[lane]);
    }
  }
  // @unroll
  for (var lane = 0u; lane < 4u; lane++) {
    if columns[lane] < params.columns {
      out[at[lane]] = totals[lane];
    }
  }
}
