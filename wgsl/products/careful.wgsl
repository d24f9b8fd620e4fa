// The tiles of the blocked product that `quick.wgsl` has left: those with tiny values, and nearly
// all on an adapter that does not fuse.
//
// Both factors are multiplied by 2^24, so that none is subnormal, and the sums by 2^48. A step on
// hardware floats is then the true one, scaled, unless the true sum is subnormal and so has fewer
// bits. A sum that is flushed even now would have rounded to zero. So each sum is watched, and a
// cell that was tiny but not zero has those few steps done again in integers.
//
// A factor of 2^35 or more leaves no room for that. From its block on, the tile is done in integers.

// @include "totals.wgsl"
// @include "steps.wgsl"
// @include "ranges.wgsl"
// @include "doubts.wgsl"

@group(0) @binding(14) var<storage, read> doubts: array<u32>;

var<workgroup> too_large: u32;

// The power of two that each factor is scaled by, and the greatest magnitude so far, doubled.
var<private> power: u32;
var<private> greatest: u32;

// For each cell, the negated least magnitude but zero of its sums in this part, doubled.
var<private> slightest: vec4u;

fn raised(x: vec4u, by: u32) -> vec4u {
  let size = x & vec4u(F_MAGNITUDE);
  // A subnormal's bits count its 2^-149s.
  let counted = bitcast<vec4u>(vec4f(size)) - ((149u - by) << 23u);
  let result = select(x + (by << 23u), (x ^ size) | counted, size < vec4u(F_NORMAL));
  return select(result, x, (size == vec4u()) | vec4(by == 0u));
}

// The inverse, of what `raised` can give.
fn lowered(x: vec4u, by: u32) -> vec4u {
  let field = (x << vec4u(1u)) >> vec4u(24u);
  let count = ((x & vec4u(0x7FFFFFu)) | vec4u(F_NORMAL)) >> min(by + 1u - field, vec4u(31u));
  return select(x - (by << 23u), (x & vec4u(F_SIGN)) | count, (field <= vec4u(by)) & vec4(by != 0u));
}

fn admit_a(quad: vec4u) -> vec4u {
  greatest = max(greatest, most_of(quad + quad));
  return raised(quad, power);
}

fn admit_b(quad: vec4u) -> vec4u {
  return admit_a(quad);
}

fn keep(cell: u32, sum: vec4u) {
  sums[cell] = sum;
  slightest[cell] = max(slightest[cell], most_of(sum * 0xFFFFFFFEu));
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  keep(cell, hardware_fma4(vec4u(x), y, sums[cell]));
}

// `split_fma4` can lose bits of a product below 2^-78. Such a product cannot move a sum of 2^-50.
fn take_split_steps(part: u32) {
  for (var step = 0u; step < STEPS; step++) {
    let rows = slabs_a[part][step][mine.x];
    let columns = slabs_b[part][step][mine.y];
    // @unroll
    for (var cell = 0u; cell < 4u; cell++) {
      keep(cell, split_fma4(vec4u(rows[cell]), columns, sums[cell]));
    }
  }
}

fn multiply(part: u32) {
  var before = sums;
  slightest = vec4u();
  if fma_is_fused() {
    take_steps(part);
  } else {
    take_split_steps(part);
  }
  let least_field = select(77u, 49u, fma_is_fused());
  var again = (slightest > vec4u(0u - (least_field << 24u))) | vec4(power == 0u);
  if any(again) {
    for (var cell = 0u; cell < 4u; cell++) {
      var sum = sums[0];
      if again.x {
        sum = lowered(before[0], 2u * power);
        for (var step = 0u; step < STEPS; step++) {
          let row = lowered(vec4u(slabs_a[part][step][mine.x][cell]), power).x;
          sum = soft_fma4(row, lowered(slabs_b[part][step][mine.y], power), sum);
        }
        sum = raised(sum, 2u * power);
      }
      sums = turned(sums, sum);
      before = turned(before, sum);
      again = again.yzwx;
    }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let quick_tile = vec2u(params.sharing >> 16u, params.sharing & 0xFFFFu);
  if doubts[doubt_at(group.yx * TILE, group.z, quick_tile)] == 0u {
    return;
  }
  begin(group, thread);
  resume();
  if thread == 0u {
    too_large = 0u;
  }
  let end = depth_of(group.z);
  var scaled = true;
  var start = 0u;
  while start < end {
    power = select(0u, 24u, scaled);
    walk(start, min(start + BLOCK, end));
    if greatest >= (162u << 24u) {
      too_large = 1u;
    }
    if (workgroupUniformLoad(&too_large) != 0u) & scaled {
      scaled = false;
      sums = Cells();
    } else {
      for (var cell = 0u; cell < 4u; cell++) {
        add_block(lowered(sums[0], 2u * power));
      }
      start += BLOCK;
    }
  }
  store();
}
