// What softmax and the norms share. A workgroup takes one row through three stages: find its
// shift (the maximum or the mean), sum its terms into a scale, and finish each value.
//
// The including file defines `SHIFT_IS_MAXIMUM`, `row_term`, `row_scale` and `row_finish`, and
// one of the two `lanes_` files defines `join_lanes`. A row too long for one dispatch goes through
// in segments, one stage at a time, and `state` carries the lanes, the shift and the scale.

// @include "scalar.wgsl"
// @include "chain.wgsl"

const SHIFT = 1u;
const SCALE = 2u;
const FINISH = 4u;

const CHAIN = 0u;
const TREE = 1u;
const BUTTERFLY = 2u;

const CHUNK = THREADS * EACH;
const STATE_WORDS = 66u;

struct Params {
  stages: u32,
  order: u32,
  segmented: u32,
  // The segment's first column and width, and the whole row's width.
  first: u32,
  width: u32,
  row_width: u32,
  eps: u32,
  centred: u32,
  x_at: u32,
  out_at: u32,
  state_at: u32,
  weight_at: u32,
  bias_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
@group(0) @binding(3) var<storage, read_write> state: array<u32>;

var<workgroup> terms: array<u32, CHUNK>;

// This invocation's values of the chunk. Those past the row's end repeat its last.
var<private> held: array<u32, EACH>;

fn fetch(row: u32, start: u32, thread: u32) {
  let at = params.x_at + row * params.row_width;
  // @unroll
  for (var i = 0u; i < EACH; i++) {
    held[i] = x[at + min(start + thread + i * THREADS, params.width - 1u)];
  }
}

fn spread(thread: u32) {
  // @unroll
  for (var i = 0u; i < EACH; i++) {
    terms[thread + i * THREADS] = held[i];
  }
}

fn highest(mine: u32, thread: u32) -> u32 {
  terms[thread] = mine;
  workgroupBarrier();
  if thread < 16u {
    var top = mine;
    for (var other = thread + 16u; other < THREADS; other += 16u) {
      top = max(top, terms[other]);
    }
    terms[thread] = top;
  }
  workgroupBarrier();
  var top = 0u;
  // @unroll
  for (var other = 0u; other < 16u; other++) {
    top = max(top, terms[other]);
  }
  workgroupBarrier();
  return top;
}

fn row_mean(total: u32) -> u32 {
  return f_mul(total, f_recip(tame_from_u32(params.row_width)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.x;
  let saved = params.state_at + row * STATE_WORDS;
  let segmented = params.segmented != 0u;
  let resident = (params.width <= CHUNK) & !segmented;
  let lanes = select(64u, 1u, params.order == CHAIN);
  var shift = 0u;
  var scale = 0u;
  var lane = 0u;
  if segmented {
    shift = state[saved + 64u];
    scale = state[saved + 65u];
    if (params.first != 0u) & (thread < 64u) {
      lane = state[saved + thread];
    }
    storageBarrier();
  }
  if resident {
    fetch(row, 0u, thread);
  }

  for (var stage = SHIFT; stage <= SCALE; stage++) {
    if (params.stages & stage) == 0u {
      continue;
    }
    let maximum = SHIFT_IS_MAXIMUM & (stage == SHIFT);
    for (var start = 0u; start < params.width; start += CHUNK) {
      let count = min(params.width - start, CHUNK);
      if !resident {
        fetch(row, start, thread);
      }
      if maximum {
        // @unroll
        for (var i = 0u; i < EACH; i++) {
          lane = max(lane, f_height(held[i]));
        }
        continue;
      }
      spread(thread);
      if stage == SCALE {
        for (var at = thread; at < count; at += THREADS * BATCH) {
          // @unroll
          for (var i = 0u; i < BATCH; i++) {
            terms[at + i * THREADS] = row_term(terms[at + i * THREADS], shift);
          }
        }
      }
      workgroupBarrier();
      if thread < lanes {
        lane = chain(lane, (thread + 1u) & (lanes - 1u), lanes, count);
      }
      workgroupBarrier();
    }

    if maximum {
      lane = highest(lane, thread);
      shift = f_of_height(lane);
    } else {
      // The lanes meet in the first words of `terms`, which softmax wants back.
      let kept = terms[thread];
      let total = join_lanes(lane, thread);
      if stage == SHIFT {
        shift = row_mean(total);
      } else {
        scale = row_scale(total, shift);
      }
      terms[thread] = kept;
    }
    if segmented & (thread < 64u) {
      state[saved + thread] = lane;
      if thread == 0u {
        state[saved + 64u] = shift;
        state[saved + 65u] = scale;
      }
    }
    lane = 0u;
  }

  if (params.stages & FINISH) == 0u {
    return;
  }
  for (var start = 0u; start < params.width; start += CHUNK) {
    let count = min(params.width - start, CHUNK);
    let have_terms = SHIFT_IS_MAXIMUM & resident;
    if !resident {
      fetch(row, start, thread);
    }
    if !have_terms {
      spread(thread);
    }
    let to = params.out_at + row * params.row_width + start;
    for (var at = thread; at < count; at += THREADS * BATCH) {
      var results = array<u32, BATCH>();
      // @unroll
      for (var i = 0u; i < BATCH; i++) {
        let column = min(start + at + i * THREADS, params.width - 1u);
        results[i] = row_finish(terms[at + i * THREADS], have_terms, column, shift, scale);
      }
      // @unroll
      for (var i = 0u; i < BATCH; i++) {
        if at + i * THREADS < count {
          out[to + at + i * THREADS] = results[i];
        }
      }
    }
  }
}
