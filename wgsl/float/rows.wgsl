// What softmax and the norms share. A workgroup takes one row through three stages: find its
// shift (the maximum or the mean), sum its terms into a scale, and finish each value.
//
// The including file defines `SOFTMAX`, `row_term`, `row_scale` and `row_finish`, and one of the
// two `lanes_` files defines `join_lanes`. A row too long for one dispatch goes through in
// segments, one stage at a time, and `state` carries the lanes, the shift and the scale.
//
// On hardware floats an invocation takes EACH values at once, with `quick_term` and `quick_finish`,
// which are tame. If a guarded invocation finds that they may have been wrong, it goes over its
// values again one by one, as `soft` always does.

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
var<private> shift: u32;
var<private> scale: u32;

// The quick steps were right if what they watch stays within the including file's LEAST and MOST.
var<private> watched: vec2u;

fn watch_low(word: u32) {
  watched.x = min(watched.x, word);
}

fn watch_high(word: u32) {
  watched.y = max(watched.y, word);
}

fn one_by_one() -> bool {
  return !FAST | (GUARDED & ((watched.x < LEAST) | (watched.y > MOST)));
}

fn highest(mine: u32, thread: u32) -> u32 {
  var top = mine;
  for (var apart = THREADS / 4u; apart > 0u; apart /= 4u) {
    terms[thread] = top;
    workgroupBarrier();
    // @unroll
    for (var i = 0u; i < 3u; i++) {
      top = max(top, terms[(thread + (i + 1u) * apart) % THREADS]);
    }
    workgroupBarrier();
  }
  return top;
}

fn row_mean(total: u32) -> u32 {
  return f_mul(total, f_recip(tame_from_u32(params.row_width)));
}

// Leaves the values of a chunk in `terms`: as they are, or as the terms of the scale.
fn spread(row_at: u32, start: u32, thread: u32, as_terms: bool) {
  watched = vec2u(LEAST, MOST);
  if FAST {
    var values = held;
    if as_terms {
      // @unroll
      for (var i = 0u; i < EACH; i++) {
        values[i] = quick_term(held[i]);
      }
    }
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[thread + i * THREADS] = values[i];
    }
  }
  if one_by_one() {
    for (var at = thread; at < min(params.width - start, CHUNK); at += THREADS) {
      terms[at] = x[row_at + start + at];
      if as_terms {
        terms[at] = row_term(terms[at]);
      }
    }
  }
}

// Softmax finishes its terms, and a norm its values.
fn finish(row_at: u32, out_at: u32, start: u32, thread: u32) {
  watched = vec2u(LEAST, MOST);
  if FAST {
    var results = array<u32, EACH>();
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      let at = thread + i * THREADS;
      let column = min(start + at, params.width - 1u);
      results[i] = quick_finish(select(held[i], terms[at], SOFTMAX), column);
    }
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      if start + thread + i * THREADS < params.width {
        out[out_at + start + thread + i * THREADS] = results[i];
      }
    }
  }
  if one_by_one() {
    for (var at = thread; at < min(params.width - start, CHUNK); at += THREADS) {
      var value = x[row_at + start + at];
      if SOFTMAX {
        value = terms[at];
      }
      out[out_at + start + at] = row_finish(value, start + at);
    }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row_at = params.x_at + group.x * params.row_width;
  let saved = params.state_at + group.x * STATE_WORDS;
  let segmented = params.segmented != 0u;
  let resident = (params.width <= CHUNK) & !segmented;
  let lanes = select(64u, 1u, params.order == CHAIN);
  var lane = 0u;
  if segmented {
    if (params.stages > SHIFT) & (SOFTMAX | (params.centred != 0u)) {
      shift = state[saved + 64u];
    }
    if params.stages == FINISH {
      scale = state[saved + 65u];
    }
    if (params.first != 0u) & (thread < 64u) {
      lane = state[saved + thread];
    }
    storageBarrier();
  }

  var fetched = false;
  for (var rest = params.stages; rest != 0u; rest &= rest - 1u) {
    let stage = rest & (0u - rest);
    let maximum = SOFTMAX & (stage == SHIFT);
    for (var start = 0u; start < params.width; start += CHUNK) {
      if (FAST | maximum) & !fetched {
        // @unroll
        for (var i = 0u; i < EACH; i++) {
          held[i] = x[row_at + min(start + thread + i * THREADS, params.width - 1u)];
        }
        fetched = resident;
      }
      if maximum {
        // @unroll
        for (var i = 0u; i < EACH; i++) {
          lane = max(lane, f_height(held[i]));
        }
        continue;
      }
      if (stage != FINISH) | (SOFTMAX & !resident) {
        spread(row_at, start, thread, stage != SHIFT);
      }
      if stage == FINISH {
        finish(row_at, params.out_at + group.x * params.row_width, start, thread);
        continue;
      }
      workgroupBarrier();
      if thread < lanes {
        lane = chain(lane, (thread + 1u) & (lanes - 1u), lanes, min(params.width - start, CHUNK));
      }
      workgroupBarrier();
    }

    if stage == FINISH {
      break;
    }
    if maximum {
      lane = highest(lane, thread);
      shift = f_of_height(lane);
    } else {
      // The lanes meet in the first words of `terms`, which softmax wants back.
      var kept = 0u;
      if SOFTMAX & (thread < params.width) {
        kept = terms[thread];
      }
      let total = join_lanes(lane, thread);
      if stage == SHIFT {
        shift = row_mean(total);
      } else {
        scale = row_scale(total);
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
}
