// The Q16.16 matrix product: bits 16 to 47 of each exact sum of signed products.
//
// With each factor split into a signed upper half and an unsigned lower one,
// a·b = 2^16·(upper(a)·b + lower(a)·upper(b)) + lower(a)·lower(b). The first part is needed only
// mod 2^32. The second joins the 16 bits below the point, and what passes them is carried.

// @include "tile.wgsl"

// The bits below the point, between the dispatches of one long product. It is laid out as `out` is.
@group(0) @binding(4) var<storage, read_write> spill: array<u32>;

var<private> wholes: array<vec4u, CELLS>;
var<private> fractions: array<vec4u, CELLS>;

fn takes_tile(corner: vec2u) -> bool {
  return true;
}

fn walks_again(thread: u32) -> bool {
  return false;
}

fn rotate() {
  wholes = array(wholes[1], wholes[2], wholes[3], wholes[0]);
  fractions = array(fractions[1], fractions[2], fractions[3], fractions[0]);
}

fn resume(at: vec4u) {
  let low = vec4u(spill[at.x], spill[at.y], spill[at.z], spill[at.w]);
  wholes[0] = vec4u(out[at.x], out[at.y], out[at.z], out[at.w]) + (low >> vec4u(16u));
  fractions[0] = low & vec4u(0xFFFFu);
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  let upper_x = bitcast<u32>(bitcast<i32>(x) >> 16u);
  let upper_y = bitcast<vec4u>(bitcast<vec4i>(y) >> vec4u(16u));
  let low = (x & 0xFFFFu) * (y & vec4u(0xFFFFu)) + fractions[cell];
  wholes[cell] = upper_x * y + ((x & 0xFFFFu) * upper_y + (wholes[cell] + (low >> vec4u(16u))));
  fractions[cell] = low & vec4u(0xFFFFu);
}

fn finish(lane: u32, at: u32) {
  out[at] = wholes[0][lane];
  if params.suspended != 0u {
    spill[at] = fractions[0][lane];
  }
}
