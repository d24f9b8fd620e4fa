// The float matrix product, in tiles. A `route_` file says which tiles.

// @include "integer/tile.wgsl"

var<private> sums: array<vec4u, CELLS>;

fn resume(cell: u32, at: vec4u) {
  sums[cell] = vec4u(out[at.x], out[at.y], out[at.z], out[at.w]);
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  sums[cell] = tame_mac4(sums[cell], vec4u(x), y);
}

// A chain from +0 never reaches −0.
fn finish(cell: u32, lane: u32, at: u32) {
  out[at] = f_plus_zero(sums[cell][lane]);
}
