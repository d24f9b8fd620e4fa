// The blocked product in one instruction a step. It watches the factors as they pass, and a tile
// whose factors are not tame is left as it was, for `careful.wgsl`.

// @include "walk.wgsl"
// @include "steps.wgsl"
// @include "watching.wgsl"
// @include "doubts.wgsl"

const BLOCK = 256u;

@group(0) @binding(14) var<storage, read_write> doubts: array<u32>;

var<private> sums: array<vec4u, CELLS>;

// Loops index these, which keeps them out of the registers that the sums need.
var<private> totals: array<vec4u, CELLS>;

fn admit_a(quad: vec4u) -> vec4u {
  watch_a(quad);
  return quad;
}

fn admit_b(quad: vec4u) -> vec4u {
  watch_b(quad);
  return quad;
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  sums[cell] = hardware_fma4(vec4u(x), y, sums[cell]);
}

fn multiply(part: u32) {
  take_steps(part);
}

// What the whole workgroup has seen. It is joined in the slabs, by columns and then along a row.
fn seen_by_all(thread: u32) -> vec4u {
  workgroupBarrier();
  slabs_b[mine.x / (STEPS * QUADS_B)][mine.x % (STEPS * QUADS_B)][mine.y] = watched();
  workgroupBarrier();
  var range = vec4u();
  if thread < WIDE {
    // @unroll
    for (var row = 0u; row < DOWN; row++) {
      range = joined(range, slabs_b[row / (STEPS * QUADS_B)][row % (STEPS * QUADS_B)][thread]);
    }
    slabs_b[0][0][thread] = range;
  }
  workgroupBarrier();
  if thread == 0u {
    // @unroll
    for (var column = 0u; column < WIDE; column++) {
      range = joined(range, slabs_b[0][0][column]);
    }
    slabs_a[0][0][0] = range;
  }
  return workgroupUniformLoad(&slabs_a[0][0][0]);
}

// Earlier totals must be multiples of 2^-126 as well, and far from overflow.
fn resume() {
  for (var cell = 0u; cell < CELLS; cell++) {
    totals[cell] = load_cell(cell);
    let range = range_of_a(totals[cell]);
    if (range.x > 0u - (24u << 24u)) | (range.z >= (253u << 24u)) {
      lowest_seen = 0xFFFFFFFFu;
    }
  }
  storageBarrier();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  begin(group, thread);
  if params.resumed != 0u {
    resume();
  }
  // An adapter that does not fuse will seldom keep the tile, so it looks before it multiplies.
  var stretch = vec2u(0u, select(0u, BLOCK, fma_is_fused()));
  var tame = true;
  let end = depth_of(group.z);
  while tame & (stretch.x < end) {
    walk(stretch.x, min(stretch.y, end));
    // @unroll
    for (var cell = 0u; cell < CELLS; cell++) {
      totals[cell] = tame_add4(sums[cell], totals[cell]);
      sums[cell] = vec4u();
    }
    if (stretch.x == 0u) | (stretch.y >= end) {
      tame = is_tame(seen_by_all(thread));
    }
    stretch = vec2u(stretch.y, stretch.y + BLOCK);
  }
  if thread == 0u {
    doubts[doubt_at(group.yx * TILE, group.z, TILE)] = u32(!tame);
  }
  if tame {
    for (var cell = 0u; cell < CELLS; cell++) {
      // A total from +0 never reaches −0.
      store_cell(cell, select(totals[cell], vec4u(), totals[cell] == vec4u(F_SIGN)));
    }
  }
}
