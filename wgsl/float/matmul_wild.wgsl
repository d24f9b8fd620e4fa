// The tiles of a guarded matrix product whose products may be subnormal, or not finite.
//
// Tiny products, such as those of a peaked softmax, seldom reach the result. So where all factors
// are below 2^30, hardware floats first run two chains, with SLACK added to every product and taken
// from it. That is more than flushing can have moved a product, and keeps the sums normal. Rounding
// is monotonic, so the true chain stays between the two, and where they end equal so does it. Any
// other tile is done in integers.

// @include "arithmetic/pins.wgsl"
// @include "arithmetic/binary32.wgsl"
// @include "integer/tile.wgsl"
// @include "routes.wgsl"

const SLACK = vec4u(32u << 23u);  // 2^-95

var<private> sums: array<vec4u, CELLS>;
var<private> lows: array<vec4u, CELLS>;
var<private> bounds_failed: bool;

fn bounding() -> bool {
  return (greatest_field < 157u) & !bounds_failed;
}

fn rotate() {
  sums = array(sums[1], sums[2], sums[3], sums[0]);
  lows = array(lows[1], lows[2], lows[3], lows[0]);
}

fn resume(at: vec4u) {
  let saved = vec4u(out[at.x], out[at.y], out[at.z], out[at.w]);
  sums[0] = select(saved, tame_add4(saved, SLACK), bounding());
  lows[0] = tame_add4(saved, SLACK | vec4u(F_SIGN));
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  if bounding() {
    let products = tame_mul4(vec4u(x), y);
    sums[cell] = tame_add4(sums[cell], tame_add4(products, SLACK));
    lows[cell] = tame_add4(lows[cell], tame_add4(products, SLACK | vec4u(F_SIGN)));
  } else {
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      sums[cell][lane] = soft_add(sums[cell][lane], soft_mul(x, y[lane]));
    }
  }
}

fn walks_again(thread: u32) -> bool {
  let apart = (sums[0] ^ lows[0]) | (sums[1] ^ lows[1]) | (sums[2] ^ lows[2]) | (sums[3] ^ lows[3]);
  workgroupBarrier();
  slabs_a[thread / SIDE][0][thread % SIDE] = select(vec4u(), apart, bounding());
  workgroupBarrier();
  if thread == 0u {
    var gaps = vec4u();
    for (var other = 0u; other < THREADS; other++) {
      gaps |= slabs_a[other / SIDE][0][other % SIDE];
    }
    slabs_b[0][0][0] = gaps;
  }
  let again = any(workgroupUniformLoad(&slabs_b[0][0][0]) != vec4u());
  if again {
    bounds_failed = true;
    sums = array<vec4u, CELLS>();
  }
  return again;
}

// A chain from +0 never reaches −0.
fn finish(lane: u32, at: u32) {
  out[at] = f_plus_zero(sums[0][lane]);
}
