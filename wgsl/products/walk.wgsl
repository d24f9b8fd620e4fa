// The walk of a tiled product, whatever the numbers are and wherever they come from. A workgroup of
// DOWN by WIDE takes a tile of the output, and an invocation QUADS_A by QUADS_B quads of it. A
// "line" is a row of A or a column of B, a "quad" is four lines, and a "cell" four outputs of a row.
//
// A module has a source, such as `matrices.wgsl`, which says where things are. It declares `out`,
// and `params` with `rows`, `columns` and `resumed`, and binds nothing to 14 or 15. It defines:
//
//   depth_of(z) -> u32             the depth of product z, from uniform values alone
//   open(z, rows, columns)         takes the lines that this invocation loads
//   k_is_adjacent() -> vec2<bool>  whether A's and B's neighbours in memory are along k
//   fetch_a(k) -> vec4u            loads for those rows, and must not compute on what it loads
//   value_a(fetched, k) -> vec4u   makes the values from that; likewise `fetch_b` and `value_b`
//   place(row, columns) -> vec4u   where in `out` a cell is
//   finish(at, row, column, total) stores one output
//
// No line or k that they are given is out of range. The module's other half is its arithmetic, which
// has `main`. It defines `admit_a` and `admit_b`, which see each value on its way into a slab, and
// `multiply(part)`.

const ACROSS = vec2u(DOWN * QUADS_A, WIDE * QUADS_B);
const TILE = 4u * ACROSS;

// Two slabs of DEPTH values of k for each factor: one is read while the other is filled. Quad q of
// a slab holds the lines q + ACROSS·(0, 1, 2, 3), so that neighbours load and store adjacent words.
//
// A slab is in PARTS of STEPS values of k. wgpu clamps each index that is not a constant, so the
// step has an axis of its own: its loads then share one clamped address.
var<workgroup> slabs_a: array<array<array<vec4u, DOWN>, STEPS * QUADS_A>, 2u * PARTS>;
var<workgroup> slabs_b: array<array<array<vec4u, WIDE>, STEPS * QUADS_B>, 2u * PARTS>;

// The invocation's place among the DOWN by WIDE, and its first row and column.
var<private> mine: vec2u;
var<private> first: vec2u;

// For each factor, the quad and the first k within a slab that it carries from memory.
var<private> share_a: vec2u;
var<private> share_b: vec2u;

var<private> depth: u32;
var<private> fetched_a: array<vec4u, LOADS_A>;
var<private> fetched_b: array<vec4u, LOADS_B>;

// Along k, four neighbours still take four quads, so that their stores meet in no bank.
fn share(thread: u32, across: u32, along_k: bool) -> vec2u {
  let ks = THREADS / across;
  let by_k = vec2u(thread % 4u + 4u * (thread / (4u * ks)), (thread / 4u) % ks);
  return select(vec2u(thread % across, thread / across), by_k, along_k);
}

// Lines past the edge repeat the last one.
fn quad_lines(line: u32, across: u32, count: u32) -> vec4u {
  return min(line + across * vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
}

fn begin(group: vec3u, thread: u32) {
  let corner = group.yx * TILE;
  // Thirty-two neighbours cover 4 by 8 quads, the shape that reads the fewest. Each four cover
  // 2 by 2, which NVIDIA serves in half the time.
  mine = vec2u(
    thread % 2u + 2u * ((thread / 16u) % 2u) + 4u * (thread / (4u * WIDE)),
    (thread / 2u) % 8u + 8u * ((thread / 32u) % (WIDE / 8u)),
  );
  first = corner + mine;
  share_a = share(thread, ACROSS.x, k_is_adjacent().x);
  share_b = share(thread, ACROSS.y, k_is_adjacent().y);
  let rows = quad_lines(corner.x + share_a.x, ACROSS.x, params.rows);
  depth = depth_of(group.z);
  open(group.z, rows, quad_lines(corner.y + share_b.x, ACROSS.y, params.columns));
}

fn put_a(slab: u32, k: u32, quad: vec4u) {
  slabs_a[slab + (k / STEPS) % PARTS][(k % STEPS) * QUADS_A + share_a.x / DOWN][share_a.x % DOWN] = quad;
}

fn put_b(slab: u32, k: u32, quad: vec4u) {
  slabs_b[slab + (k / STEPS) % PARTS][(k % STEPS) * QUADS_B + share_b.x / WIDE][share_b.x % WIDE] = quad;
}

fn fetch(start: u32) {
  // @unroll
  for (var load = 0u; load < LOADS_A; load++) {
    fetched_a[load] = fetch_a(min(start + share_a.y + load * (DEPTH / LOADS_A), depth - 1u));
  }
  // @unroll
  for (var load = 0u; load < LOADS_B; load++) {
    fetched_b[load] = fetch_b(min(start + share_b.y + load * (DEPTH / LOADS_B), depth - 1u));
  }
}

// Past the depth come zeros, which leave every sum as it is.
fn fill(slab: u32, start: u32) {
  // @unroll
  for (var load = 0u; load < LOADS_A; load++) {
    let k = share_a.y + load * (DEPTH / LOADS_A);
    let quad = value_a(fetched_a[load], min(start + k, depth - 1u));
    put_a(slab, k, admit_a(select(vec4u(), quad, start + k < depth)));
  }
  // @unroll
  for (var load = 0u; load < LOADS_B; load++) {
    let k = share_b.y + load * (DEPTH / LOADS_B);
    let quad = value_b(fetched_b[load], min(start + k, depth - 1u));
    put_b(slab, k, admit_b(select(vec4u(), quad, start + k < depth)));
  }
}

// Never does anything, since a product has rows. But a compiler schedules each side of a loop
// apart. Otherwise NVIDIA's moves a load and its first use together, and waits there.
fn hold_apart() {
  for (var never = params.rows; never == 0u; never = params.columns) {
    workgroupBarrier();
  }
}

// Multiplies from one k to another, by whole slabs. Even an empty stretch admits its first slab.
fn walk(start: u32, stop: u32) {
  fetch(start);
  workgroupBarrier();
  fill(0u, start);
  var slab = 0u;
  var k = start;
  while k < stop {
    k += DEPTH;
    fetch(k);
    hold_apart();
    workgroupBarrier();
    // @unroll if WHOLE
    for (var part = 0u; part < PARTS; part++) {
      multiply(slab + part);
    }
    slab ^= PARTS;
    hold_apart();
    fill(slab, k);
  }
}

fn cell_row(cell: u32) -> u32 {
  return first.x + DOWN * (cell / (4u * QUADS_B)) + ACROSS.x * ((cell / QUADS_B) % 4u);
}

fn cell_columns(cell: u32) -> vec4u {
  return first.y + WIDE * (cell % QUADS_B) + ACROSS.y * vec4u(0u, 1u, 2u, 3u);
}

fn cell_place(cell: u32) -> vec4u {
  return place(min(cell_row(cell), params.rows - 1u), min(cell_columns(cell), vec4u(params.columns - 1u)));
}

// What earlier dispatches have summed, if `params.resumed` says that there were any. Outputs past
// the edge are another invocation's, so a barrier must part this from `store_cell`.
fn load_cell(cell: u32) -> vec4u {
  let at = cell_place(cell);
  return vec4u(out[at.x], out[at.y], out[at.z], out[at.w]);
}

fn store_cell(cell: u32, totals: vec4u) {
  let row = cell_row(cell);
  let columns = cell_columns(cell);
  let at = cell_place(cell);
  // @unroll
  for (var lane = 0u; lane < 4u; lane++) {
    if (row < params.rows) & (columns[lane] < params.columns) {
      finish(at[lane], row, columns[lane], totals[lane]);
    }
  }
}
