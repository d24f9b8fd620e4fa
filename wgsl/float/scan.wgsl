// Running sums and products. Each is a tree over its items that joins neighbours, then neighbouring
// pairs, and so on. A workgroup does the levels within a tile. Those above come from `tree`, where
// the entry for the n-th tile, counting from 1, joins the last n & -n tiles up to that one.

// @include "integer/items.wgsl"

const THREADS = 256u;
const TILE = 512u;

// A dispatch writes each tile's total; or does nine levels of `tree`; or writes the results.
const TOTALS = 0u;
const LEVELS = 1u;
const RESULTS = 2u;

struct Params {
  // Each of `rows` has `length` items, in tiles of `width`, after `tiles_before` in other dispatches.
  rows: u32,
  length: u32,
  width: u32,
  tiles_before: u32,
  // The entries of `tree` in a row, and between the items of LEVELS.
  tree_row: u32,
  tree_step: u32,
  bytes: u32,
  kind: u32,
  multiplies: u32,
  writes: u32,
  x_byte: u32,
  tree_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> tree: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

var<workgroup> items: array<vec2u, TILE>;

fn joined(a: vec2u, b: vec2u) -> vec2u {
  if params.kind == FLOATING {
    if params.multiplies != 0u {
      return vec2u(f_mul(a.x, b.x), 0u);
    }
    return vec2u(f_add(a.x, b.x), 0u);
  }
  if params.multiplies != 0u {
    return mul_wide(a.x, b.x) + vec2u(0u, a.x * b.y + a.y * b.x);
  }
  return add_wide(a, b);
}

// What changes no item that it joins.
fn nothing() -> vec2u {
  let as_float = select(F_SIGN, F_ONE, params.multiplies != 0u);
  return vec2u(select(params.multiplies, as_float, params.kind == FLOATING), 0u);
}

// Whether a result has a second word.
fn more() -> u32 {
  return u32(params.kind != FLOATING);
}

// Where the n-th entry of a row of `tree` is, counting from 1.
fn entry_at(row: u32, n: u32) -> u32 {
  return params.tree_at + (row * params.tree_row + n - 1u) * (1u + more());
}

fn entry(row: u32, n: u32) -> vec2u {
  return vec2u(tree[entry_at(row, n)], tree[entry_at(row, n) + more()]);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let shift = firstTrailingBit(params.width);
  let tiles = (params.length + params.width - 1u) >> (shift & 31u);
  for (var slot = thread; slot < TILE; slot += THREADS) {
    let job = (group.x * TILE + slot) >> (shift & 31u);
    let row = job / tiles;
    let index = (job - row * tiles) * params.width + (slot & (params.width - 1u));
    var item = nothing();
    if (row < params.rows) & (index < params.length) {
      if params.writes == LEVELS {
        item = entry(row, (index + 1u) * params.tree_step);
      } else {
        let byte = params.x_byte + (row * params.length + index) * params.bytes;
        let words = vec2u(x[byte >> 2u], x[(byte >> 2u) + params.bytes / 8u]);
        item = widened(words, byte, params.bytes, params.kind);
        item.x = select(item.x, F_NAN, (params.kind == FLOATING) & f_is_nan(item.x));
      }
    }
    items[slot] = item;
  }
  for (var half = 1u; half < params.width; half *= 2u) {
    workgroupBarrier();
    // Only the results need more of a run than its last item.
    let pair = select((thread + 1u) * half - 1u, thread, params.writes == RESULTS);
    let within = pair & (half - 1u);
    let middle = 2u * (pair - within) + half;
    if pair < THREADS {
      items[middle + within] = joined(items[middle - 1u], items[middle + within]);
    }
  }
  workgroupBarrier();
  for (var slot = thread; slot < TILE; slot += THREADS) {
    let job = (group.x * TILE + slot) >> (shift & 31u);
    if (params.writes == TOTALS) & (((slot + 1u) & (params.width - 1u)) != 0u) {
      continue;
    }
    let row = job / tiles;
    let tile = job - row * tiles;
    let index = tile * params.width + (slot & (params.width - 1u));
    var item = items[slot];
    if (row >= params.rows) | ((index >= params.length) & (params.writes != TOTALS)) {
      continue;
    }
    if params.writes == LEVELS {
      let to = entry_at(row, (index + 1u) * params.tree_step);
      tree[to + more()] = item.y;
      tree[to] = item.x;
      continue;
    }
    var place = job;
    if params.writes == RESULTS {
      for (var n = params.tiles_before + tile; n != 0u; n &= n - 1u) {
        item = joined(entry(row, n), item);
      }
      place = row * params.length + index;
    }
    let to = params.out_at + place * (1u + more());
    out[to + more()] = item.y;
    out[to] = item.x;
  }
}
