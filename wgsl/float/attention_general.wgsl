// Causal attention for any values and any width of head. A workgroup takes one query and head:
// first an invocation for each key, and then one for each column.

// @include "attention.wgsl"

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

// The greatest height before this invocation's, and the greatest of all.
fn running_top(before: u32, mine: u32, thread: u32) -> vec2u {
  heights[thread] = mine;
  workgroupBarrier();
  var tops = vec2u(before);
  for (var other = thread - thread % 16u; other < thread; other++) {
    tops.x = max(tops.x, heights[other]);
  }
  if thread % 16u == 15u {
    peaks[thread / 16u] = max(tops.x, mine);
  }
  workgroupBarrier();
  // @unroll
  for (var run = 0u; run < 16u; run++) {
    tops = max(tops, vec2u(select(0u, peaks[run], run < thread / 16u), peaks[run]));
  }
  return tops;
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
    let tops = running_top(top, f_height(score), thread);
    if thread < count {
      weights[thread] = weigh(score, f_of_height(tops.x));
    }
    top = tops.y;

    let values = params.v_at + at.group + min(column, params.width - 1u);
    for (var slice = 0u; slice < count; slice += SLICE) {
      let filled = min(count - slice, SLICE);
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        let key = thread / BLOCK + 4u * i;
        let value_at = values + (start + slice + min(key, filled - 1u)) * key_stride;
        terms[key * PITCH + thread % BLOCK] = v[value_at];
      }
      workgroupBarrier();
      for (var key = thread / BLOCK; key < filled; key += 4u) {
        let term = key * PITCH + thread % BLOCK;
        terms[term] = f_mul(weights[slice + key].x, terms[term]);
      }
      if thread < filled {
        terms[thread * PITCH + BLOCK] = weights[slice + thread].x;
      }
      workgroupBarrier();
      if owns | (thread == BLOCK) {
        for (var key = 0u; key < filled; key++) {
          let fade = weights[slice + key].y;
          if fade != F_ONE {
            sum = f_mul(sum, fade);
          }
          sum = f_add(sum, terms[key * PITCH + thread]);
        }
      }
      workgroupBarrier();
    }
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
