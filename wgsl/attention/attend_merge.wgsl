// Joins the blocks of a row, which were worked out apart. An invocation takes a column, and the
// last takes the mass. The fades need only the tops, so those of 64 blocks are found at once.

// @include "attend.wgsl"

// For each row and block: its sums, its top and its mass.
@group(0) @binding(3) var<storage, read> aside: array<u32>;

const BATCH = 16u;

var<workgroup> heights: array<u32, 64>;
// With the sign set where it is the earlier blocks that fade.
var<workgroup> fades: array<u32, 64>;
var<workgroup> fetched: array<array<u32, 64>, BATCH>;

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let slices = (params.columns + 62u) / 63u;
  let index = index_of(group, group.z / slices);
  let column = select((group.z % slices) * 63u + thread, params.columns + 1u, thread == 63u);
  let span = span_of(index);
  let stop = select(0u, (span.y + BLOCK - 1u) / BLOCK, span.x < span.y);
  let parts = params.aside_at + moved(index, params.aside_strides);
  let pitch = params.columns + 2u;
  var top = f_height(LOWEST);
  var sum = 0u;
  for (var first = span.x / BLOCK; first < stop; first += 64u) {
    let count = min(stop - first, 64u);
    let peak = f_height(aside[parts + min(first + thread, stop - 1u) * pitch + params.columns]);
    heights[thread] = peak;
    workgroupBarrier();
    var before = top;
    for (var other = 0u; other < count; other++) {
      before = select(before, top, other == thread);
      top = max(top, heights[other]);
    }
    let fade = weight_under(min(before, peak), max(before, peak));
    fades[thread] = fade | select(0u, F_SIGN, before < peak);
    workgroupBarrier();
    for (var block = 0u; block < count; block++) {
      if block % BATCH == 0u {
        // @unroll
        for (var i = 0u; i < 16u; i++) {
          let at = parts + min(first + block + i, stop - 1u) * pitch;
          fetched[i][thread] = aside[at + min(column, params.columns + 1u)];
        }
      }
      var sums = vec2u(sum, fetched[block % BATCH][thread]);
      sums = select(sums, sums.yx, fades[block] >= F_SIGN);
      sum = f_add(sums.x, faded(sums.y, fades[block] & F_MAGNITUDE));
    }
  }
  heights[thread] = sum;
  workgroupBarrier();
  let row = params.out_at + moved(index, params.out_strides);
  if column < params.columns {
    out[row + column] = f_plus_zero(f_mul(sum, factor_of(f_of_height(top), heights[63])));
  }
  if (thread == 63u) & (group.z % slices == 0u) {
    write_statistics(row, f_of_height(top), sum);
  }
}
