// What the softmax and the norms of `sb.nn` share. Each stage folds a row's terms into a total, from
// which it learns more of the row's `facts`. The first folds by maximum, and the others by adding.
// Then each value is finished. The including file has `FINISH`, and the functions that are not here.
// Another has the `Item`, of WORDS values, in which rows are read and written.
//
// A block of a row is held by `lanes` invocations, EACH values apiece, so a workgroup takes one
// long block or several short rows. A row of one block goes through in one dispatch. A longer one
// takes a dispatch for each stage's blocks, and more that are `joining` those blocks' totals.
//
// No sum needs a guard: the definitions scale their terms so that none is subnormal or overflows.

struct Params {
  // The stages that this dispatch runs.
  first: u32,
  last: u32,
  // Whether `x` holds totals, whether totals go to `sums`, and whether `saved` is in use.
  joining: u32,
  partial: u32,
  saving: u32,
  rows: u32,
  width: u32,
  lanes_log2: u32,
  x_stride: u32,
  out_stride: u32,
  x_at: u32,
  out_at: u32,
  sums_at: u32,
  saved_at: u32,
  // What the including file is to work out, and its numbers.
  mode: u32,
  count: u32,
  eps: u32,
  firsts_stride: u32,
  firsts_at: u32,
  weight_at: u32,
  bias_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<Item>;
@group(0) @binding(2) var<storage, read_write> out: array<Item>;
@group(0) @binding(3) var<storage, read_write> saved: array<u32>;
@group(0) @binding(7) var<storage, read_write> sums: array<u32>;

var<workgroup> totals: array<u32, THREADS * WORDS * 9u / 8u>;
var<workgroup> known: array<vec4u, THREADS>;

// This invocation's row, and its first item. Places past the last row or item repeat that one.
var<private> row: u32;
var<private> start: u32;
var<private> is_row: bool;
var<private> facts: vec4u;
var<private> held: array<u32, EACH>;
var<private> terms: array<u32, EACH>;

// The item of the row that has this invocation's value i.
fn item(i: u32) -> u32 {
  return start + ((i / WORDS) << (params.lanes_log2 & 31u));
}

fn inside(i: u32) -> bool {
  return item(i) < params.width / WORDS;
}

// Hardware floats work on every place, since that is quicker than a branch.
fn wanted(i: u32) -> bool {
  return FAST | inside(i);
}

fn column(i: u32) -> u32 {
  return min(item(i), params.width / WORDS - 1u);
}

fn put(i: u32, last_four: vec4u) {
  if is_row & inside(i) {
    out[(params.out_at + row * params.out_stride) / WORDS + item(i)] = item_of(last_four);
  }
}

fn put_terms() {
  // @unroll if FAST
  for (var k = 0u; k < ITEMS; k++) {
    let i = k * WORDS;
    put(i, vec4u(terms[i], terms[i + 1u % WORDS], terms[i + 2u % WORDS], terms[i + 3u % WORDS]));
  }
}

// Adds the upper half of `terms` to the lower, until `left` remain.
fn fold(stage: u32, left: u32) {
  if stage == 0u {
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[i & (left - 1u)] = max(terms[i & (left - 1u)], terms[i]);
    }
    return;
  }
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    let upper = EACH - 1u - i;
    let lower = upper & ((1u << (firstLeadingBit(upper | 1u) & 31u)) - 1u);
    if (upper >= left) & (FAST | (terms[upper] != 0u)) {
      terms[lower] = tame_add(terms[lower], terms[upper]);
    }
  }
}

// A gap after every 32 words keeps strided writes apart in the banks.
fn spaced(place: u32) -> u32 {
  return place + (place >> 5u);
}

// Invocation r is left with the total of the workgroup's row r. In `totals` the rows are
// interleaved, so folding it in half folds each of them. Each round writes after the last one's.
fn row_total(stage: u32, thread: u32, lane: u32, member: u32, rows: u32) -> u32 {
  fold(stage, WORDS);
  // @unroll
  for (var i = 0u; i < WORDS; i++) {
    totals[spaced((lane * WORDS + i) * rows + member)] = terms[i];
  }
  var base = 0u;
  var count = THREADS * WORDS;
  while count > rows {
    workgroupBarrier();
    let left = max(count / EACH, rows);
    if thread < left {
      // @unroll
      for (var i = 0u; i < EACH; i++) {
        let total = totals[spaced(base + ((thread + i * left) & (count - 1u)))];
        terms[i] = select(0u, total, i * left < count);
      }
      fold(stage, 1u);
      if left > rows {
        totals[spaced(base + count + thread)] = terms[0];
      }
    }
    base += count;
    count = left;
  }
  return terms[0];
}

fn by_stages(group: vec3u, thread: u32) {
  let rows = THREADS >> (params.lanes_log2 & 31u);
  let member = thread >> (params.lanes_log2 & 31u);
  let lane = thread - (member << (params.lanes_log2 & 31u));
  is_row = group.y * rows + member < params.rows;
  row = min(group.y * rows + member, params.rows - 1u);
  start = group.x * THREADS * ITEMS + lane;
  // @unroll
  for (var k = 0u; k < ITEMS; k++) {
    let values = vec4u(x[(params.x_at + row * params.x_stride) / WORDS + column(k * WORDS)]);
    // @unroll
    for (var i = 0u; i < WORDS; i++) {
      held[k * WORDS + i] = values[i];
    }
  }

  // Each of the first invocations also keeps the facts of one row.
  let led = group.y * rows + thread;
  let leads = (thread < rows) & (led < params.rows);
  let at = params.saved_at + 4u * led;
  var learnt = vec4u();
  if params.first != 0u {
    if leads {
      learnt = vec4u(saved[at], saved[at + 1u], saved[at + 2u], saved[at + 3u]);
    }
    known[thread] = learnt;
    workgroupBarrier();
    facts = known[member];
  }

  for (var stage = min(params.first, 1u); stage <= min(params.last, FINISH - 1u); stage++) {
    if params.joining != 0u {
      terms = held;
    } else {
      advance(stage);
    }
    if (stage < params.first) | is_skipped(stage) {
      continue;
    }
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[i] = select(0u, terms[i], inside(i));
    }
    let total = row_total(stage, thread, lane, member, rows);
    if leads {
      if params.partial != 0u {
        sums[params.sums_at + led * params.out_stride + group.x] = total;
      } else {
        learnt = learn(stage, total, learnt, led);
      }
    }
    if thread < rows {
      known[thread] = learnt;
    }
    workgroupBarrier();
    facts = known[member];
  }

  if params.last == FINISH {
    finish();
  } else if leads & (params.saving != 0u) {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      saved[at + i] = learnt[i];
    }
  }
}
