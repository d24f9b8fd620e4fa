// A source for `walk.wgsl`: a convolution. A's rows are the weights of an output channel, and B's
// columns the patches of the input, which are gathered as they are needed. A product is one group,
// or one stretch of its k.
//
// A vector's x, y and z are the axes of space, the last one first. Only a module that is a VOLUME
// has z. Its w is the batch for a column, and the channel for a k. Sums wrap, as negative steps need.

struct Params {
  // The results along each axis and in all, the taps likewise, and the input's size.
  places: vec4u,
  taps: vec4u,
  sizes: vec4u,
  // Where in the input the first tap of the first result is, and how far each next one is.
  corner: vec4u,
  strides: vec4u,
  dilations: vec4u,
  // The same in B's memory; and the steps in the output's.
  column_steps: vec4u,
  k_steps: vec4u,
  out_steps: vec4u,
  // A's steps: to the next row, tap and channel. Then the output's step to its next row.
  row_steps: vec4u,
  // For A, B and the output: the start, and then a group's step. The last w is a stretch's step.
  starts: vec4u,
  group_steps: vec4u,
  along_k: vec2u,
  rows: u32,
  columns: u32,
  first_k: u32,
  depth: u32,
  stretch: u32,
  stretches: u32,
  products: u32,
  // Whether an image's results are not evenly spaced.
  scattered: u32,
  resumed: u32,
  sharing: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

var<private> lines_a: vec4u;
var<private> lines_b: vec4u;
var<private> corners: array<vec4u, 3>;
var<private> origin: u32;
var<private> first_k: u32;

fn depth_of(z: u32) -> u32 {
  return min(params.depth - z % params.stretches * params.stretch, params.stretch);
}

// An index along each axis. `counts.w` is the product of the other counts.
fn digits(index: u32, counts: vec4u) -> vec4u {
  var at = vec4u(0u, 0u, 0u, index / counts.w);
  at.x = index - at.w * counts.w;
  if VOLUME {
    at.z = at.x / (counts.x * counts.y);
    at.x -= at.z * (counts.x * counts.y);
  }
  at.y = at.x / counts.x;
  at.x -= at.y * counts.x;
  return at;
}

fn open(z: u32, rows: vec4u, columns: vec4u) {
  let start = params.starts + z / params.stretches * params.group_steps;
  lines_a = start.x + rows * params.row_steps.x;
  origin = start.z + z % params.stretches * params.group_steps.w;
  first_k = params.first_k + z % params.stretches * params.stretch;
  // @unroll
  for (var lane = 0u; lane < 4u; lane++) {
    let at = digits(columns[lane], params.places);
    let corner = params.corner + at * params.strides;
    lines_b[lane] = start.y + dot(at, params.column_steps);
    corners[0][lane] = corner.x;
    corners[1][lane] = corner.y;
    corners[2][lane] = corner.z;
  }
}

fn k_is_adjacent() -> vec2<bool> {
  return params.along_k != vec2u();
}

fn fetch_a(k: u32) -> vec4u {
  let channel = (first_k + k) / params.taps.w;
  let tap = first_k + k - channel * params.taps.w;
  let at = lines_a + (tap * params.row_steps.y + channel * params.row_steps.z);
  return vec4u(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn is_inside(k: u32) -> vec4<bool> {
  let moved = digits(first_k + k, params.taps) * params.dilations;
  var inside = (corners[0] + moved.x < params.sizes.xxxx) & (corners[1] + moved.y < params.sizes.yyyy);
  if VOLUME {
    inside &= corners[2] + moved.z < params.sizes.zzzz;
  }
  return inside;
}

// Padding loads some word too, since a load in a branch is waited for at once.
fn fetch_b(k: u32) -> vec4u {
  let at = select(vec4u(), lines_b + dot(digits(first_k + k, params.taps), params.k_steps), is_inside(k));
  return vec4u(b[at.x], b[at.y], b[at.z], b[at.w]);
}

fn value_a(fetched: vec4u, k: u32) -> vec4u {
  return fetched;
}

fn value_b(fetched: vec4u, k: u32) -> vec4u {
  return select(vec4u(), fetched, is_inside(k));
}

fn place(row: u32, columns: vec4u) -> vec4u {
  let images = columns / params.places.w;
  var at = images * params.out_steps.w + (columns - images * params.places.w) * params.out_steps.x;
  if params.scattered != 0u {
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      at[lane] = dot(digits(columns[lane], params.places), params.out_steps);
    }
  }
  return origin + row * params.row_steps.w + at;
}

fn finish(at: u32, row: u32, column: u32, total: u32) {
  out[at] = total;
}
