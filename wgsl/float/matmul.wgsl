// The float matrix product, in tiles.

// @include "integer/tile.wgsl"
// @include "routes.wgsl"

var<private> sums: array<vec4u, CELLS>;

fn walks_again(thread: u32) -> bool {
  return false;
}

fn rotate() {
  let before = sums;
  // @unroll
  for (var cell = 0u; cell < CELLS; cell++) {
    sums[cell] = before[(cell + 1u) % CELLS];
  }
}

fn resume(at: vec4u) {
  let saved = vec4u(out[at.x], out[at.y], out[at.z], out[at.w]);
  sums[0] = select(saved, vec4u(), saved == vec4u(F_SIGN));
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  sums[cell] = tame_mac4(sums[cell], vec4u(x), y);
}

// A chain from +0 never reaches −0.
fn finish(lane: u32, at: u32) {
  out[at] = f_plus_zero(sums[0][lane]);
}
