// Causal attention for many queries, on hardware floats. A workgroup takes 64 queries of one head
// against 64 keys at a time, as two tiled products: an invocation has four queries, first by four
// keys and then by four columns. Vectors of four run over those queries.
//
// A guarded run marks each query that it doubts, for the general kernel to do again. It doubts:
// - every query of a workgroup that meets a value of q, k or v other than zero and outside 2^-40
//   to 2^40. Within that range scores are tame, and so is adding p·v while p is at least 2^-60;
// - a step with a smaller p that leaves an accumulator below 2^-70. In a larger one a subnormal
//   addend is too small to show;
// - an accumulator that ends below 2^-95, unless its column had only zeros. That covers a fade to
//   a subnormal, since the next p·v that is not zero would have wiped it out.

// @include "attention.wgsl"

const TILE = 64u;
const SLAB = 16u;
const PARTS = SLAB / STEPS;

// The weight of a key that the query does not see.
const UNSEEN = F_SIGN;

// 16 quads for each of SLAB columns or keys, with the axes that `tile.wgsl` explains.
alias Slab = array<array<array<vec4u, 16>, STEPS>, PARTS>;
var<workgroup> lefts: Slab;
var<workgroup> rights: Slab;
var<workgroup> fades: Slab;
var<workgroup> peaks: array<array<vec4u, 16>, 16>;

var<private> sums: array<vec4u, 4>;
var<private> mass: vec4u;
var<private> inputs: vec2u;
var<private> columns_met: vec4u;
var<private> doubted: vec4<bool>;

fn below(x: vec4u, field: u32) -> vec4<bool> {
  return (x << vec4u(1u)) < vec4u(field << 24u);
}

fn is_slight(weights: vec4u) -> vec4<bool> {
  return (weights - 1u) < vec4u((67u << 23u) - 1u);
}

// Keeps the least magnitude that is not zero, negated, and the greatest.
fn admit(x: vec4u) -> vec4u {
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    inputs = max(inputs, vec2u(0u - (x[i] << 1u), x[i] << 1u));
  }
  return x;
}

// `x[i]`, which written so would move `x` out of registers for the whole kernel.
fn pick(x: vec4u, i: u32) -> u32 {
  let pair = select(x.xy, x.zw, i >= 2u);
  return select(pair.x, pair.y, i % 2u == 1u);
}

fn four_from(first: u32, apart: u32, count: u32) -> vec4u {
  return min(first + apart * vec4u(0u, 1u, 2u, 3u), vec4u(count - 1u));
}

// The scores of four queries against each of four keys.
fn scores_of(query_at: vec4u, key_at: vec4u, mine: vec2u, thread: u32) -> array<vec4u, 4> {
  let share = vec2u(thread / SLAB, thread % SLAB);
  var scores = array<vec4u, 4>();
  for (var first = 0u; first < params.width; first += SLAB) {
    let a = query_at + min(first + share.y, params.width - 1u);
    let b = key_at + min(first + share.y, params.width - 1u);
    let queries = admit(vec4u(q[a.x], q[a.y], q[a.z], q[a.w]));
    let keys = admit(vec4u(k[b.x], k[b.y], k[b.z], k[b.w]));
    let inside = first + share.y < params.width;
    workgroupBarrier();
    lefts[share.y / STEPS][share.y % STEPS][share.x] = select(vec4u(), queries, inside);
    rights[share.y / STEPS][share.y % STEPS][share.x] = select(vec4u(), keys, inside);
    workgroupBarrier();
    for (var part = 0u; part < PARTS; part++) {
      // @unroll
      for (var step = 0u; step < STEPS; step++) {
        let left = lefts[part][step][mine.x];
        let right = rights[part][step][mine.y];
        // @unroll
        for (var i = 0u; i < 4u; i++) {
          scores[i] = tame_mac4(scores[i], left, vec4u(right[i]));
        }
      }
    }
  }
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    scores[i] = tame_mul4(scores[i], vec4u(params.scale));
  }
  return scores;
}

fn higher(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(max(bitcast<vec4f>(a), bitcast<vec4f>(b)));
}

// A key's weights, or with the sign set its fades: the other of the two is 1.
fn weights_of(scores: vec4u, tops: vec4u, seen: vec4<bool>) -> vec4u {
  var weights = vec4u();
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    let rise = tame_add(scores[i], f_negate(tops[i]));
    let less = select(tame_exp(rise | F_SIGN), 0u, (rise | F_SIGN) > EXP_LOWEST);
    // One is added to a fade, so that a fade of 0 is not UNSEEN.
    weights[i] = select(F_SIGN + less + 1u, less, rise >= F_SIGN);
  }
  return select(vec4u(UNSEEN), weights, seen);
}

fn absorb(weights: vec4u, fade: vec4u, values: vec4u) {
  mass = tame_add4(tame_mul4(mass, fade), weights);
  columns_met |= values;
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    sums[i] = tame_mac4(tame_mul4(sums[i], fade), weights, vec4u(values[i]));
  }
}

// A guarded run has only finite values, which a weight of zero hides. Another has to skip them.
fn absorb_with_care(weights: vec4u, fade: vec4u, values: vec4u) {
  let before = sums;
  absorb(weights, fade, values);
  var least = vec4f(1.0);
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    least = min(least, abs(bitcast<vec4f>(sums[i])));
    sums[i] = select(sums[i], before[i], vec4(!GUARDED) & (weights == vec4u(UNSEEN)));
  }
  doubted |= is_slight(weights) & below(bitcast<vec4u>(least), 57u);
}

// Sets `peaks` to a word from each invocation, and returns the OR over those with the same queries.
fn gather(mine: vec2u, word: vec4u) -> vec4u {
  workgroupBarrier();
  peaks[mine.y][mine.x] = word;
  workgroupBarrier();
  var all = vec4u();
  for (var other = 0u; other < 16u; other++) {
    all |= peaks[other][mine.x];
  }
  return all;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  // Late queries see the most keys, so they start first.
  let first_query = ((params.queries - 1u) / TILE - group.y) * TILE;
  let last_query = min(first_query + TILE, params.queries) - 1u;
  var reach = vec2u(params.keys, 0u);
  // Without a list of spans, the last query sees all that the others do.
  let first_to_ask = select(last_query, first_query, params.listed != 0u);
  for (var other = first_to_ask; other <= last_query; other++) {
    let span = span_of(other);
    if span.start < span.end {
      reach = vec2u(min(reach.x, span.start), max(reach.y, span.end));
    }
  }
  // NVIDIA's GPUs serve a quad faster if each invocation shares it with one that is 1 or 2 away.
  let mine = vec2u(thread, thread / 2u) % 2u + 2u * vec2u((thread / 4u) % 8u, thread / 32u);
  let columns = four_from(group.z * BLOCK + mine.y, 16u, params.width);
  let corner = places(0u, group.x, group.z);
  let next = places(1u, group.x, group.z);
  let query_stride = next.head - corner.head;
  let key_stride = params.groups * params.width;

  var starts = vec4u();
  var ends = vec4u();
  var top = vec4u(LOWEST);
  for (var i = 0u; i < 4u; i++) {
    let query = min(first_query + mine.x + 16u * i, last_query);
    let span = span_of(query);
    let here = vec4u(i) == vec4u(0u, 1u, 2u, 3u);
    starts = select(starts, vec4u(span.start), here);
    ends = select(ends, vec4u(span.end), here);
    if span.resumed & (span.start < span.end) {
      let at = places(query, group.x, group.z);
      top = select(top, vec4u(state[at.state + TOP]), here);
      mass = select(mass, vec4u(state[at.state + MASS]), here);
      doubted |= here & vec4(state[at.state + DOUBT] != 0u);
      columns_met = vec4u(F_ONE);
      // @unroll
      for (var j = 0u; j < 4u; j++) {
        sums[j] = select(sums[j], vec4u(out[params.out_at + at.head + columns[j]]), here);
      }
    }
  }
  if params.first_key != 0u {
    storageBarrier();
  }

  let quad = thread / SLAB;
  let carried_queries = four_from(first_query + quad, 16u, params.queries);
  let carried_columns = four_from(group.z * BLOCK + thread % 16u, 16u, params.width);
  let query_at = params.q_at + corner.head + carried_queries * query_stride;
  let value_at = params.v_at + corner.group + carried_columns;
  for (var first = reach.x; first < reach.y; first += TILE) {
    let carried_keys = four_from(first + 4u * quad, 1u, reach.y);
    let key_at = params.k_at + corner.group + carried_keys * key_stride;
    var scores = scores_of(query_at, key_at, mine, thread);

    // Each key is weighed against the greatest score before it.
    var seen = array<vec4<bool>, 4>();
    var peak = vec4u(LOWEST);
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      seen[i] = (first + 4u * mine.y + i - starts) < (ends - starts);
      peak = select(peak, higher(peak, scores[i]), seen[i]);
    }
    peaks[mine.y][mine.x] = peak;
    workgroupBarrier();
    var before = top;
    // @unroll
    for (var other = 0u; other < 16u; other++) {
      before = select(before, top, other == mine.y);
      top = higher(top, peaks[other][mine.x]);
    }
    var special = vec4(false);
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let weights = weights_of(scores[i], before, seen[i]);
      before = select(before, higher(before, scores[i]), seen[i]);
      scores[i] = weights;
      special |= select(!seen[i], is_slight(weights), GUARDED);
    }

    for (var slab = 0u; slab < min(reach.y - first, TILE); slab += SLAB) {
      let at = value_at + min(first + slab + thread / 16u, reach.y - 1u) * key_stride;
      let values = admit(vec4u(v[at.x], v[at.y], v[at.z], v[at.w]));
      workgroupBarrier();
      rights[thread / 16u / STEPS][(thread / 16u) % STEPS][thread % 16u] = values;
      if mine.y / 4u == slab / SLAB {
        // @unroll
        for (var i = 0u; i < 4u; i++) {
          let key = (4u * mine.y + i) % SLAB;
          let rises = scores[i] > vec4u(UNSEEN);
          lefts[key / STEPS][key % STEPS][mine.x] = select(scores[i], vec4u(F_ONE), rises);
          let fade = scores[i] - (F_SIGN + 1u);
          fades[key / STEPS][key % STEPS][mine.x] = select(vec4u(F_ONE), fade, rises);
        }
        peaks[mine.y % 4u][mine.x] = vec4u(u32(any(special)));
      }
      workgroupBarrier();
      let care = peaks[0][mine.x] | peaks[1][mine.x] | peaks[2][mine.x] | peaks[3][mine.x];
      if care.x != 0u {
        for (var key = 0u; key < SLAB; key++) {
          let at = vec2u(key / STEPS, key % STEPS);
          let values = rights[at.x][at.y][mine.y];
          absorb_with_care(lefts[at.x][at.y][mine.x], fades[at.x][at.y][mine.x], values);
        }
      } else {
        for (var part = 0u; part < PARTS; part++) {
          // @unroll
          for (var step = 0u; step < STEPS; step++) {
            let values = rights[part][step][mine.y];
            absorb(lefts[part][step][mine.x], fades[part][step][mine.x], values);
          }
        }
      }
    }
  }

  var doubts = vec4u();
  if GUARDED {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      doubted |= below(sums[i], 32u) & vec4((columns_met[i] << 1u) != 0u);
    }
    let alarmed = ((0u - inputs.x) - 1u < (87u << 24u) - 1u) | (inputs.y >= (167u << 24u));
    let alarms = gather(mine.yx, vec4u(u32(alarmed)));
    doubts = gather(mine, alarms | vec4u(doubted));
  }
  for (var i = 0u; i < 4u; i++) {
    let query = first_query + mine.x + 16u * i;
    let span = span_of(min(query, last_query));
    if (query > last_query) | (span.start >= span.end) {
      continue;
    }
    let at = places(query, group.x, group.z);
    let scale = select(f_recip(pick(mass, i)), F_ONE, span.suspended);
    // @unroll
    for (var j = 0u; j < 4u; j++) {
      // A sum that is zero, and not in doubt, is +0.
      if group.z * BLOCK + mine.y + 16u * j < params.width {
        out[params.out_at + at.head + columns[j]] = f_plus_zero(tame_mul(pick(sums[j], i), scale));
      }
    }
    if (params.stateful != 0u) & (mine.y == 0u) {
      state[at.state + TOP] = pick(top, i);
      state[at.state + MASS] = pick(mass, i);
      state[at.state + DOUBT] = pick(doubts, i);
    }
  }
}
