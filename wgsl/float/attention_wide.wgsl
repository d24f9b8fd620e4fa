// Causal attention for many queries, on hardware floats. An invocation keeps one query and its
// accumulators in registers, and the workgroup shares each key. Heads are padded with zeros to
// 4·QUADS values.
//
// A guarded run marks each query that it doubts, for the general kernel to do again. It doubts:
// - every query of a workgroup that meets a value of q, k or v other than zero and outside 2^-40
//   to 2^40. Within that range scores are tame, and so is adding p·v while p is at least 2^-60;
// - a step with a fade or a smaller p, if both addends are below 2^-70 and not plainly zero. Beside
//   a larger addend, a subnormal is too small to show;
// - an accumulator so small that its last product could be subnormal.

// @include "attention.wgsl"

const KEYS = 16u;

var<workgroup> keys: array<vec4u, KEYS * QUADS>;
var<workgroup> values: array<vec4u, KEYS * 16u>;
var<workgroup> alarms: array<u32, THREADS>;

var<private> query: array<vec4u, QUADS>;
var<private> sums: array<vec4u, 16>;
var<private> alarmed: bool;
var<private> doubted: bool;

// Whether each magnitude is below the value with this exponent field.
fn below(x: vec4u, field: u32) -> vec4<bool> {
  return (x << vec4u(1u)) < vec4u(field << 24u);
}

fn is_zero(x: vec4u) -> vec4<bool> {
  return (x << vec4u(1u)) == vec4u();
}

fn quad_columns(quad: u32) -> vec4u {
  return 4u * quad + vec4u(0u, 1u, 2u, 3u);
}

fn clamped(quad: u32) -> vec4u {
  return min(quad_columns(quad), vec4u(params.width - 1u));
}

fn admit(x: vec4u, quad: u32) -> vec4u {
  if GUARDED {
    alarmed |= any((below(x, 87u) & !is_zero(x)) | !below(x, 167u));
  }
  return select(vec4u(), x, quad_columns(quad) < vec4u(params.width));
}

fn stage(first: u32, at: Places, block: u32, thread: u32) {
  let stride = params.groups * params.width;
  // @unroll
  for (var i = 0u; i < KEY_LOADS; i++) {
    let slot = thread + i * THREADS;
    let p = params.k_at + at.group + min(first + slot / QUADS, params.keys - 1u) * stride + clamped(slot % QUADS);
    keys[slot] = admit(vec4u(k[p.x], k[p.y], k[p.z], k[p.w]), slot % QUADS);
  }
  // @unroll
  for (var i = 0u; i < VALUE_LOADS; i++) {
    let slot = thread + i * THREADS;
    let quad = 16u * block + slot % 16u;
    let p = params.v_at + at.group + min(first + slot / 16u, params.keys - 1u) * stride + clamped(quad);
    values[slot] = admit(vec4u(v[p.x], v[p.y], v[p.z], v[p.w]), quad);
  }
}

fn score_of(key: u32) -> u32 {
  var sum = 0u;
  // @unroll
  for (var i = 0u; i < QUADS; i++) {
    let products = tame_mul4(query[i], keys[key * QUADS + i]);
    sum = tame_add(tame_add(tame_add(tame_add(sum, products.x), products.y), products.z), products.w);
  }
  return tame_mul(sum, params.scale);
}

fn any_sum_is_small() -> bool {
  var least = vec4f(1.0);
  // @unroll
  for (var i = 0u; i < 16u; i++) {
    least = min(least, abs(bitcast<vec4f>(sums[i])));
  }
  return any(below(bitcast<vec4u>(least), 57u));
}

fn absorb(key: u32, weight: u32, fade: u32) {
  var careful = fade != F_ONE;
  if GUARDED & (weight != 0u) & (weight < (67u << 23u)) {
    careful = any_sum_is_small();
  }
  if careful {
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let faded = tame_mul4(sums[i], vec4u(fade));
      if GUARDED {
        let value = values[key * 16u + i];
        let both = below(faded, 57u) & below(tame_mul4(vec4u(weight), value), 57u);
        doubted |= any(both & !is_zero(sums[i] | value));
      }
      sums[i] = faded;
    }
  }
  // @unroll
  for (var i = 0u; i < 16u; i++) {
    sums[i] = tame_mac4(sums[i], vec4u(weight), values[key * 16u + i]);
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  // Late queries see the most keys, so they start first.
  let first_query = ((params.queries - 1u) / THREADS - group.y) * THREADS;
  let last_query = min(first_query + THREADS, params.queries) - 1u;
  var reach = vec2u(params.keys, 0u);
  for (var other = select(last_query, first_query, params.listed != 0u); other <= last_query; other++) {
    let span = span_of(other);
    if span.start < span.end {
      reach = vec2u(min(reach.x, span.start), max(reach.y, span.end));
    }
  }
  let mine = min(first_query + thread, last_query);
  let span = span_of(mine);
  let takes_part = (first_query + thread <= last_query) & (span.start < span.end);
  let at = places(mine, group.x, group.z);

  // @unroll
  for (var i = 0u; i < QUADS; i++) {
    let p = params.q_at + at.head + clamped(i);
    query[i] = admit(vec4u(q[p.x], q[p.y], q[p.z], q[p.w]), i);
  }
  var top = LOWEST;
  var mass = 0u;
  if takes_part & span.resumed {
    top = state[at.state + TOP];
    mass = state[at.state + MASS];
    doubted = state[at.state + DOUBT] != 0u;
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let p = params.out_at + at.head + clamped(16u * group.z + i);
      let inside = quad_columns(16u * group.z + i) < vec4u(params.width);
      sums[i] = select(vec4u(), vec4u(out[p.x], out[p.y], out[p.z], out[p.w]), inside);
    }
  }

  for (var first = reach.x; first < reach.y; first += KEYS) {
    stage(first, at, group.z, thread);
    workgroupBarrier();
    for (var key = max(span.start, first); key < min(span.end, first + KEYS); key++) {
      let slot = (key - first) % KEYS;
      let score = score_of(slot);
      let weighed = weigh(score, top);
      top = select(top, score, f_height(score) > f_height(top));
      mass = tame_add(tame_mul(mass, weighed.y), weighed.x);
      absorb(slot, weighed.x, weighed.y);
    }
    workgroupBarrier();
  }

  if GUARDED {
    alarms[thread] = u32(alarmed);
    workgroupBarrier();
    for (var other = 0u; other < THREADS; other++) {
      doubted |= alarms[other] != 0u;
    }
  }
  if !takes_part {
    return;
  }
  let scale = select(f_recip(mass), F_ONE, span.suspended);
  // @unroll
  for (var i = 0u; i < 16u; i++) {
    if GUARDED {
      doubted |= any(below(sums[i], 32u) & !is_zero(sums[i]));
    }
    // A sum that is zero, and not in doubt, is +0.
    let results = select(tame_mul4(sums[i], vec4u(scale)), vec4u(), is_zero(sums[i]));
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      let column = group.z * BLOCK + 4u * i + lane;
      if column < params.width {
        out[params.out_at + at.head + column] = results[lane];
      }
    }
  }
  if params.stateful != 0u {
    state[at.state + TOP] = top;
    state[at.state + MASS] = mass;
    state[at.state + DOUBT] = u32(doubted);
  }
}
