// Merges sorted runs of records in pairs. An invocation finds by bisection how many of the records
// before its own come from each run, and then takes its own one by one.

// @include "sort_records.wgsl"

const THREADS = 64u;

struct Params {
  // In each of `rows`, pair p starts 2p·run records into both `a` and `b`.
  rows: u32,
  run: u32,
  a_length: u32,
  b_length: u32,
  // A pair leaves `kept` records from the rank `skipped` on, and a row `left`.
  skipped: u32,
  kept: u32,
  left: u32,
  each: u32,
  words: u32,
  is_last: u32,
  a_at: u32,
  b_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

// Past its end, a run has records that follow all others.
fn of_a(start: u32, index: u32, count: u32) -> vec3u {
  if index >= count {
    return vec3u(ALL_ONES);
  }
  let at = params.a_at + (start + index) * params.words;
  return vec3u(a[at + 1u], a[at + params.words - 1u], a[at]);
}

fn of_b(start: u32, index: u32, count: u32) -> vec3u {
  if index >= count {
    return vec3u(ALL_ONES);
  }
  let at = params.b_at + (start + index) * params.words;
  return vec3u(b[at + 1u], b[at + params.words - 1u], b[at]);
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let shares = (params.kept + params.each - 1u) / params.each;
  let pairs = (params.left + params.kept - 1u) / params.kept;
  let job = group.x * THREADS + thread;
  let row = job / shares / pairs;
  let pair = job / shares % pairs;
  let rank = job % shares * params.each;
  let first = pair * params.kept + rank;
  if (row >= params.rows) | (first >= params.left) {
    return;
  }
  let before = 2u * pair * params.run;
  let start = row * params.a_length + before;
  let a_count = min(params.a_length - before, params.run);
  let b_count = min(max(params.b_length, before) - before, params.run);

  let taken = params.skipped + rank;
  var i = max(taken, b_count) - b_count;
  var most = min(taken, a_count);
  while i < most {
    let middle = (i + most) / 2u;
    let is_taken = precedes(of_a(start, middle, a_count), of_b(start, taken - 1u - middle, b_count));
    i = select(i, middle + 1u, is_taken);
    most = select(middle, most, is_taken);
  }
  var j = taken - i;
  var next_a = of_a(start, i, a_count);
  var next_b = of_b(start, j, b_count);
  let end = min(first + min(params.each, params.kept - rank), params.left);
  for (var index = first; index < end; index++) {
    let takes_a = precedes(next_a, next_b);
    write(row * params.left + index, select(next_b, next_a, takes_a));
    if takes_a {
      i++;
      next_a = of_a(start, i, a_count);
    } else {
      j++;
      next_b = of_b(start, j, b_count);
    }
  }
}
