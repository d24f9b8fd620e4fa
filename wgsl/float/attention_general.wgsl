// Causal attention for any values and any width of head. A workgroup takes one query and head:
// first an invocation for each key, and then one for each column.

// @include "attention.wgsl"
// @include "chain.wgsl"

const KEYS = 256u;
const SLICE = 32u;

// One more column than the block has, with a value of 1, sums the weights.
const PITCH = BLOCK + 1u;

var<workgroup> heights: array<u32, KEYS>;
var<workgroup> peaks: array<u32, 16>;
var<workgroup> weights: array<vec2u, KEYS>;
var<workgroup> terms: array<u32, SLICE * PITCH>;
var<workgroup> told: u32;

fn score_of(query_at: u32, key_at: u32) -> u32 {
  var sum = 0u;
  for (var first = 0u; first < params.width; first += 4u) {
    let at = min(first + vec4u(0u, 1u, 2u, 3u), vec4u(params.width - 1u));
    var x = vec4u(q[query_at + at.x], q[query_at + at.y], q[query_at + at.z], q[query_at + at.w]);
    var y = vec4u(k[key_at + at.x], k[key_at + at.y], k[key_at + at.z], k[key_at + at.w]);
    for (var left = min(params.width - first, 4u); left > 0u; left--) {
      sum = f_add(sum, f_mul(x.x, y.x));
      x = x.yzwx;
      y = y.yzwx;
    }
  }
  return f_mul(sum, params.scale);
}

// The greatest height before this invocation's. Each run of 16 leaves its own in `peaks`.
fn running_top(before: u32, mine: u32, thread: u32) -> u32 {
  heights[thread] = mine;
  workgroupBarrier();
  var top = before;
  for (var other = thread - thread % 16u; other < thread; other++) {
    top = max(top, heights[other]);
  }
  if thread % 16u == 15u {
    peaks[thread / 16u] = max(top, mine);
  }
  workgroupBarrier();
  for (var run = 0u; run < thread / 16u; run++) {
    top = max(top, peaks[run]);
  }
  return top;
}

// Adds a slice's terms to one accumulator. Where nothing fades they are a plain chain, unless it
// would start at −0.
fn absorb(before: u32, slice: u32, filled: u32, fades: bool, thread: u32) -> u32 {
  if FAST & !fades & (before != F_SIGN) {
    return chain(before, thread, PITCH, filled * PITCH);
  }
  var sum = before;
  for (var key = 0u; key < filled; key++) {
    let fade = weights[slice + key].y;
    if fade != F_ONE {
      sum = f_mul(sum, fade);
    }
    sum = f_add(sum, terms[key * PITCH + thread]);
  }
  return sum;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let span = span_of(group.x);
  let at = places(group.x, group.y, group.z);
  if span.start >= span.end {
    return;
  }
  if params.only_doubted != 0u {
    if thread == 0u {
      told = state[at.state + DOUBT];
    }
    if workgroupUniformLoad(&told) == 0u {
      return;
    }
  }
  let key_stride = params.groups * params.width;
  let column = group.z * BLOCK + thread % BLOCK;
  let owns = (thread < BLOCK) & (column < params.width);
  let to = params.out_at + at.head + column;
  var top = f_height(LOWEST);
  var sum = 0u;
  if span.resumed {
    top = f_height(state[at.state + TOP]);
    if owns {
      sum = out[to];
    } else if thread == BLOCK {
      sum = state[at.state + MASS];
    }
    storageBarrier();
  }

  for (var start = span.start; start < span.end; start += KEYS) {
    let count = min(span.end - start, KEYS);
    var score = LOWEST;
    if thread < count {
      let key_at = params.k_at + at.group + (start + thread) * key_stride;
      score = score_of(params.q_at + at.head, key_at);
    }
    let before = running_top(top, f_height(score), thread);
    if thread < count {
      weights[thread] = weigh(score, f_of_height(before));
    }

    // A slice's values are loaded while the one before it is added up.
    let values = params.v_at + at.group + min(column, params.width - 1u) + start * key_stride;
    var held = array<u32, 8>();
    for (var next = 0u; next < count + SLICE; next += SLICE) {
      let slice = next - SLICE;
      let filled = select(min(count - slice, SLICE), 0u, next == 0u);
      workgroupBarrier();
      for (var key = thread / BLOCK; key < filled; key += 4u) {
        terms[key * PITCH + thread % BLOCK] = f_mul(weights[slice + key].x, held[0]);
        held = array(held[1], held[2], held[3], held[4], held[5], held[6], held[7], 0u);
      }
      if thread < filled {
        terms[thread * PITCH + BLOCK] = weights[slice + thread].x;
      }
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        held[i] = v[values + min(next + thread / BLOCK + 4u * i, count - 1u) * key_stride];
      }
      workgroupBarrier();
      if filled != 0u {
        let peak = max(peaks[slice / 16u], peaks[slice / 16u + 1u]);
        if owns | (thread == BLOCK) {
          sum = absorb(sum, slice, filled, peak > top, thread);
        }
        top = max(top, peak);
      }
    }
    workgroupBarrier();
  }

  if span.suspended {
    if owns {
      out[to] = sum;
    } else if thread == BLOCK {
      state[at.state + TOP] = f_of_height(top);
      state[at.state + MASS] = sum;
    }
    return;
  }
  if thread == BLOCK {
    heights[0] = select(f_recip(sum), F_NAN, (sum == 0u) | (top >= f_height(F_INF)));
  }
  workgroupBarrier();
  if owns {
    out[to] = f_mul(sum, heights[0]);
  }
}
