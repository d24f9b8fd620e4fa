// What the kernels of `nn.attention` share. A "row" is one head of one query, and its index is
// (batch, group, head within the group, query). A block is 64 keys. `weight` is included by the
// caller: it is 0, or from 2^-40 to 1.
//
// A row of `out` has its columns and, if `params.pitch` leaves room, its top and its mass. That is
// how a dispatch hands its sums to the next, and how a block's are given to `attend_merge.wgsl`.

const BLOCK = 64u;
const LOWEST = 0xFF7FFFFFu;
const HIDDEN = 0xFF800000u;

struct Params {
  // Strides in elements, for a row's index. They wrap, so they may be negative.
  q_strides: vec4u,
  k_strides: vec4u,
  v_strides: vec4u,
  mask_strides: vec4u,
  positions_strides: vec4u,
  out_strides: vec4u,
  aside_strides: vec4u,
  // Of q, k, v and the mask: the first element, and the steps to the next key and the next column.
  starts: vec4u,
  key_steps: vec4u,
  column_steps: vec4u,
  // Of the pages: the first, the steps to the next batch and block, and the pool's count, or 0.
  paging: vec4u,
  positions_start: u32,
  out_at: u32,
  aside_at: u32,
  shared_by: u32,
  queries: u32,
  first_key: u32,
  keys: u32,
  width: u32,
  columns: u32,
  pitch: u32,
  scale: u32,
  // The bytes of one of the mask's elements, or 0.
  mask_size: u32,
  // Without a list of positions, the first query's is `positions_start`.
  listed: u32,
  // How many keys a query sees on each side of its position, or -1 for all.
  before: i32,
  after: i32,
  // Whether earlier dispatches have begun the sums, and whether later ones will go on.
  resumed: u32,
  suspended: u32,
  // For `attend_rows.wgsl`.
  rows_each: u32,
  only_doubted: u32,
  blocks_apart: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> positions: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

fn index_of(group: vec3u, query: u32) -> vec4u {
  return vec4u(group.y, group.x / params.shared_by, group.x % params.shared_by, query);
}

fn moved(index: vec4u, strides: vec4u) -> u32 {
  let moves = index * strides;
  return moves.x + moves.y + moves.z + moves.w;
}

// The first of this dispatch's keys that a row sees, and the one after the last.
fn span_of(index: vec4u) -> vec2u {
  var word = params.positions_start + moved(index, params.positions_strides);
  if params.listed != 0u {
    word = positions[word];
  }
  // No window reaches a key from further off than this, and nothing below overflows.
  let position = clamp(bitcast<i32>(word), -0x40000000, 0x40000000) - i32(params.first_key);
  let keys = i32(params.keys);
  let first = select(min(max(position - params.before, 0), keys), 0, params.before < 0);
  let stop = select(min(max(position + params.after + 1, 0), keys), keys, params.after < 0);
  return vec2u(u32(first), u32(stop));
}

// A weight of zero drops its term, whatever that is.
fn faded(x: u32, fade: u32) -> u32 {
  return f_mul(select(x, 0u, fade == 0u), fade);
}

// The weight of one score beside a greater one, given as heights.
fn weight_under(height: u32, top: u32) -> u32 {
  return weight(f_add(f_of_height(height), f_negate(f_of_height(top))));
}

fn is_spoiled(top: u32) -> bool {
  return f_height(top) >= f_height(F_INF);
}

fn reported_top(top: u32) -> u32 {
  return select(select(top, 0u, (top << 1u) < (27u << 24u)), F_NAN, is_spoiled(top));
}

// What a finished row's sums are multiplied by.
fn factor_of(top: u32, mass: u32) -> u32 {
  return select(soft_div(F_ONE, max(mass, F_ONE)), F_NAN, is_spoiled(top));
}

fn write_statistics(at: u32, top: u32, mass: u32) {
  if params.pitch > params.columns {
    let finished = params.suspended == 0u;
    out[at + params.columns] = select(top, reported_top(top), finished);
    out[at + params.columns + 1u] = select(mass, F_NAN, finished & is_spoiled(top));
  }
}
