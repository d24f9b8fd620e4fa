// Combines rows with the rows of a table that their sorted keys name. An invocation takes one column
// of one run of equal keys, in order, so no sum depends on which invocation runs first.
//
// A dispatch takes a run up to the next multiple of BLOCK. In the first, `spacing` is 1 and `round`
// is 0. In later ones `spacing` is BLOCK, and each takes the next block of every unfinished run.

// @include "integer/wide.wgsl"

struct Params {
  count: u32,
  spacing: u32,
  round: u32,
  columns: u32,
  // In words, of an element and of a row.
  words: u32,
  stride: u32,
  combine: u32,
  is_float: u32,
  // What turns an integer into one whose unsigned order is the same.
  bias: u32,
  first_row: u32,
  bound_rows: u32,
  keys_at: u32,
  rows_at: u32,
  table_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> rows: array<u32>;
@group(0) @binding(3) var<storage, read_write> table: array<u32>;

// So many rows are fetched before the first of them is needed.
const AHEAD = 8u;

fn rank(x: vec2u) -> vec2u {
  if params.words == 2u {
    return vec2u(x.x, x.y ^ params.bias);
  }
  let below_zero = (params.is_float != 0u) & (x.x >= F_SIGN);
  return vec2u(select(x.x ^ params.bias, ~x.x, below_zero), 0u);
}

fn combined(a: vec2u, b: vec2u) -> vec2u {
  let is_float = params.is_float != 0u;
  if params.combine == ADD {
    if is_float {
      return vec2u(f_add(a.x, b.x), 0u);
    }
    return add_wide(a, b);
  }
  if params.combine == MULTIPLY {
    if is_float {
      return vec2u(f_mul(a.x, b.x), 0u);
    }
    return mul_wide(a.x, b.x) + vec2u(0u, a.x * b.y + a.y * b.x);
  }
  if is_float & (max(a.x & ~F_SIGN, b.x & ~F_SIGN) > F_INF) {
    return vec2u(F_NAN, 0u);
  }
  let one = rank(a);
  let other = rank(b);
  let is_less = select(one.y < other.y, one.x < other.x, one.y == other.y);
  return select(a, b, is_less == (params.combine == MAXIMUM));
}

// `start` plus LONG words, a row apart, and whether that is sure to be right. They are all fetched
// at once. If each float is zero or from 2^-100 to 2^100, no sum of them is subnormal or infinite.
fn long_sum(start: u32, first: u32) -> vec2u {
  var terms = array<u32, LONG>();
  // @unroll if FAST
  for (var n = 0u; n < LONG; n++) {
    terms[n] = rows[first + n * params.stride];
  }
  var whole = start;
  var sum = start;
  var signs = start;
  var least = (start << 1u) - 1u;
  var most = start << 1u;
  // @unroll if FAST
  for (var n = 0u; n < LONG; n++) {
    whole += terms[n];
    sum = tame_add(sum, terms[n]);
    signs &= terms[n];
    least = min(least, (terms[n] << 1u) - 1u);
    most = max(most, terms[n] << 1u);
  }
  if params.is_float == 0u {
    return vec2u(whole, 1u);
  }
  let sure = (least >= (27u << 24u) - 1u) & (most < (227u << 24u));
  return vec2u(select(sum, signs & F_SIGN, (sum << 1u) == 0u), u32(sure));
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let column = id.x % params.columns * params.words;
  let i = id.x / params.columns;
  var at = (i + params.round) * params.spacing;
  if at >= params.count {
    return;
  }
  let key = keys[params.keys_at + at];
  let row = key - params.first_row;
  let began = keys[params.keys_at + (i + 1u) * params.spacing - 1u] == key;
  let earlier = (i != 0u) & (keys[params.keys_at + max(i * params.spacing, 1u) - 1u] == key);
  if !began | earlier | (row >= params.bound_rows) {
    return;
  }

  let high = params.words - 1u;
  let place = params.table_at + row * params.stride + column;
  var total = vec2u(table[place], table[place + high]);
  let end = min((at / BLOCK + 1u) * BLOCK, params.count);
  let adds_words = FAST & (params.combine == ADD) & (params.words == 1u);
  var taken = AHEAD;
  while taken == AHEAD {
    if adds_words && at + LONG <= end && keys[params.keys_at + at + LONG - 1u] == key {
      let sum = long_sum(total.x, params.rows_at + at * params.stride + column);
      if sum.y != 0u {
        total.x = sum.x;
        at += LONG;
        continue;
      }
    }
    var next = array<vec2u, AHEAD>();
    taken = 0u;
    // @unroll
    for (var n = 0u; n < 8u; n++) {
      let source = min(at + n, end - 1u);
      taken += u32((at + n < end) & (keys[params.keys_at + source] == key));
      let word = params.rows_at + source * params.stride + column;
      next[n] = vec2u(rows[word], rows[word + high]);
    }
    for (var left = taken; left != 0u; left--) {
      total = combined(total, next[0]);
      // @unroll
      for (var n = 0u; n < 7u; n++) {
        next[n] = next[n + 1u];
      }
    }
    at += AHEAD;
  }
  table[place + high] = total.y;
  table[place] = total.x;
}
