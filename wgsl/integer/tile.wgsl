// The walk of a tiled matrix product, whatever the numbers are. A workgroup of SIDE by SIDE takes a
// square tile of the output, and an invocation 4·QUADS rows and columns of it. Every output is one
// chain by rising k in one invocation, so the tile's size cannot show in the result.
//
// A "line" is a row of A or a column of B, and a "cell" is four outputs of one row. The including
// file defines `takes_tile`, `accumulate` and `walks_again`, and `resume` and `finish` for the
// first cell. Its `rotate` brings the next there, so that cells stay in registers through a loop.
//
// `resume` must compute on what it loads. A load that is still open when the main loop begins makes
// NVIDIA's compiler wait there for every later one, which costs a tenth of the speed.

const ACROSS = SIDE * QUADS;
const TILE = 4u * ACROSS;

struct Params {
  // The steps from one line to the next and from one k to the next: A's, then B's.
  strides: vec4u,
  rows: u32,
  columns: u32,
  depth: u32,
  out_stride: u32,
  // Whether earlier dispatches have begun these chains, and whether later ones will go on.
  resumed: u32,
  suspended: u32,
  first_row: u32,
  first_column: u32,
  slots: u32,
  routed_tile: u32,
  routes: u32,
  a_at: u32,
  b_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

// Two slabs of DEPTH values of k for each factor: one is read while the other is filled. Quad q of
// a slab holds the lines q + ACROSS·(0, 1, 2, 3), so that neighbours load and store adjacent words.
//
// A slab is in PARTS of STEPS values of k, which are written out. wgpu clamps each index that is
// not a constant, so the step has an axis of its own: its loads then share one clamped address.
alias Slabs = array<array<array<vec4u, SIDE>, STEPS * QUADS>, 2u * PARTS>;
var<workgroup> slabs_a: Slabs;
var<workgroup> slabs_b: Slabs;

// The quad, and the k within a slab, that an invocation carries from memory.
fn share(thread: u32, k_is_adjacent: bool) -> vec2u {
  let along_k = vec2u(thread / DEPTH, thread % DEPTH);
  return select(vec2u(thread % ACROSS, thread / ACROSS), along_k, k_is_adjacent);
}

fn place_in_slab(mine: vec2u) -> vec3u {
  return vec3u((mine.y / STEPS) % PARTS, (mine.y % STEPS) * QUADS + mine.x / SIDE, mine.x % SIDE);
}

// Lines past the edge repeat the last one.
fn quad_lines(first: u32, count: u32) -> vec4u {
  return min(first + ACROSS * vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
}

fn quad_of_a(at: vec4u) -> vec4u {
  return vec4u(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn quad_of_b(at: vec4u) -> vec4u {
  return vec4u(b[at.x], b[at.y], b[at.z], b[at.w]);
}

fn cell_row(cell: u32, first: u32) -> u32 {
  return first + SIDE * (cell / (4u * QUADS)) + ACROSS * ((cell / QUADS) % 4u);
}

fn cell_column(cell: u32, first: u32) -> u32 {
  return first + SIDE * (cell % QUADS);
}

fn walk(corner: vec2u, mine: vec2u, thread: u32) {
  let first = corner + mine;
  if params.resumed != 0u {
    for (var cell = 0u; cell < CELLS; cell++) {
      let row = min(cell_row(cell, first.x), params.rows - 1u);
      let columns = quad_lines(cell_column(cell, first.y), params.columns);
      resume(params.out_at + row * params.out_stride + columns);
      rotate();
    }
    storageBarrier();
  }

  let share_a = share(thread, params.strides.y == 1u);
  let share_b = share(thread, params.strides.w == 1u);
  let lines_a = params.a_at + quad_lines(corner.x + share_a.x, params.rows) * params.strides.x;
  let lines_b = params.b_at + quad_lines(corner.y + share_b.x, params.columns) * params.strides.z;
  let to_a = place_in_slab(share_a);
  let to_b = place_in_slab(share_b);

  // The first slab is filled up from the front with zeros, which leave every chain as it is.
  let padding = (0u - params.depth) % DEPTH;
  var ks = vec2u(share_a.y, share_b.y) - padding;
  var first_a = vec4u();
  var first_b = vec4u();
  if ks.x < params.depth {
    first_a = quad_of_a(lines_a + ks.x * params.strides.y);
  }
  if ks.y < params.depth {
    first_b = quad_of_b(lines_b + ks.y * params.strides.w);
  }
  slabs_a[to_a.x][to_a.y][to_a.z] = first_a;
  slabs_b[to_b.x][to_b.y][to_b.z] = first_b;
  var slab = 0u;
  for (var left = params.depth + padding; left != 0u; left -= DEPTH) {
    ks = min(ks + DEPTH, vec2u(params.depth - 1u));
    let next_a = quad_of_a(lines_a + ks.x * params.strides.y);
    let next_b = quad_of_b(lines_b + ks.y * params.strides.w);
    // The barrier also keeps a compiler from moving those loads down to where they are stored.
    workgroupBarrier();
    // @unroll if WHOLE
    for (var part = 0u; part < PARTS; part++) {
      // @unroll
      for (var step = 0u; step < STEPS; step++) {
        // Back and forth over the quads, so that one of each two stays in its registers.
        // @unroll
        for (var j = 0u; j < QUADS; j++) {
          // @unroll
          for (var turn = 0u; turn < QUADS; turn++) {
            let i = turn ^ j;
            let rows = slabs_a[slab + part][step * QUADS + i][mine.x];
            let columns = slabs_b[slab + part][step * QUADS + j][mine.y];
            accumulate((4u * i) * QUADS + j, rows.x, columns);
            accumulate((4u * i + 1u) * QUADS + j, rows.y, columns);
            accumulate((4u * i + 2u) * QUADS + j, rows.z, columns);
            accumulate((4u * i + 3u) * QUADS + j, rows.w, columns);
          }
        }
      }
    }
    slab ^= PARTS;
    slabs_a[slab + to_a.x][to_a.y][to_a.z] = next_a;
    slabs_b[slab + to_b.x][to_b.y][to_b.z] = next_b;
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let corner = group.yx * TILE;
  if !takes_tile(corner) {
    return;
  }
  // Thirty-two neighbours cover 4 by 8 quads, the shape that reads the fewest.
  let mine = vec2u(
    (thread / 8u) % 4u + 4u * (thread / (4u * SIDE)),
    thread % 8u + 8u * ((thread / 32u) % (SIDE / 8u)),
  );
  let first = corner + mine;
  loop {
    walk(corner, mine, thread);
    if !walks_again(thread) {
      break;
    }
  }
  for (var cell = 0u; cell < CELLS; cell++) {
    let row = cell_row(cell, first.x);
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      let column = cell_column(cell, first.y) + ACROSS * lane;
      if (row < params.rows) & (column < params.columns) {
        finish(lane, params.out_at + row * params.out_stride + column);
      }
    }
    rotate();
  }
}
