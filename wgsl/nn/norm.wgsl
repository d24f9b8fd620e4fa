// The norms, or a row's moments. The facts are the greatest magnitude, the mean of the offsets, and
// the two `factors`. The functions that are not here are those of ops/scalar/rowwise.py.

// @include "rows.wgsl"

// Each row's first value, which may be outside the part of it that `x` binds.
@group(0) @binding(4) var<storage, read> firsts: array<u32>;
@group(0) @binding(5) var<storage, read> weight: array<Item>;
@group(0) @binding(6) var<storage, read> bias: array<Item>;

const FINISH = 3u;

// The bits of `params.mode`.
const CENTRED = 1u;
const WEIGHTED = 2u;
const BIASED = 4u;
const MOMENTS = 8u;

fn is(mode: u32) -> bool {
  return (params.mode & mode) != 0u;
}

fn pivot_of(which: u32, peak: u32) -> u32 {
  let first = firsts[params.firsts_at + which * params.firsts_stride];
  return select(0u, rescaled(first, peak), is(CENTRED));
}

// A magnitude with the sign shifted out, less one: the least of these passes over zeros.
fn lowness(a: u32) -> u32 {
  return (a << 1u) - 1u;
}

// Where no value is subnormal or is dropped, `rescaled` is a product, but for the sign of a zero.
fn rescaled_quickly() -> bool {
  var least = 0xFFFFFFFFu;
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    least = min(least, lowness(held[i]));
  }
  let peak = facts.x >> 23u;
  if (peak < 40u) | (peak == 255u) | ((least >> 24u) + 80u < max(peak, 81u)) {
    return false;
  }
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    held[i] = tame_mul(held[i], (294u - peak) << 23u);
  }
  return true;
}

fn advance(stage: u32) {
  if stage == 0u {
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[i] = held[i] & F_MAGNITUDE;
    }
  } else if stage == 1u {
    let pivot = pivot_of(row, facts.x);
    if !(FAST && rescaled_quickly()) {
      // @unroll if FAST
      for (var i = 0u; i < EACH; i++) {
        if wanted(i) {
          held[i] = rescaled(held[i], facts.x);
        }
      }
    }
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        held[i] = tame_add(held[i], f_negate(pivot));
      }
    }
    terms = held;
  } else {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        held[i] = tame_add(held[i], f_negate(facts.y));
        terms[i] = tame_mul(held[i], held[i]);
      }
    }
  }
}

fn is_skipped(stage: u32) -> bool {
  return (stage == 1u) & !is(CENTRED);
}

fn learn(stage: u32, total: u32, so_far: vec4u, led: u32) -> vec4u {
  if stage == 0u {
    return vec4u(total, 0u, 0u, 0u);
  }
  let mean = average(total, params.count);
  if stage == 1u {
    return vec4u(so_far.x, mean, 0u, 0u);
  }
  if is(MOMENTS) {
    let both = moments(so_far.x, pivot_of(led, so_far.x), so_far.y, mean);
    sums[params.sums_at + 2u * led] = both.x;
    sums[params.sums_at + 2u * led + 1u] = both.y;
    return so_far;
  }
  return vec4u(so_far.xy, factors(so_far.x, mean, params.eps));
}

fn weights(i: u32) -> vec4u {
  return vec4u(weight[params.weight_at / WORDS + column(i)]);
}

fn biases(i: u32) -> vec4u {
  return vec4u(bias[params.bias_at / WORDS + column(i)]);
}

// Finishes all the values on hardware floats, unless a guard finds that those may be wrong.
//
// A held value times the first factor is zero or normal. With the second factor, which is at most
// 1, it is below 2^17. So weights and biases below 2^100 cause no overflow. The least exponents show
// whether each product is zero or normal. Its sum with a bias of zero or from 2^-102 up is so too.
fn finished_quickly() -> bool {
  var least = vec3u(0xFFFFFFFFu, F_ONE << 1u, 0xFFFFFFFFu);
  var most = facts.w << 1u;
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    let scaled = tame_mul(held[i], facts.z);
    least.x = min(least.x, lowness(scaled));
    terms[i] = tame_mul(scaled, facts.w);
  }
  if is(WEIGHTED) {
    // @unroll if FAST
    for (var k = 0u; k < ITEMS; k++) {
      let w = weights(k * WORDS);
      // @unroll
      for (var i = 0u; i < WORDS; i++) {
        least.y = min(least.y, lowness(w[i]));
        most = max(most, w[i] << 1u);
        terms[k * WORDS + i] = tame_mul(terms[k * WORDS + i], w[i]);
      }
    }
  }
  if is(BIASED) {
    // @unroll if FAST
    for (var k = 0u; k < ITEMS; k++) {
      let b = biases(k * WORDS);
      // @unroll
      for (var i = 0u; i < WORDS; i++) {
        least.z = min(least.z, lowness(b[i]));
        most = max(most, b[i] << 1u);
        terms[k * WORDS + i] = tame_add(terms[k * WORDS + i], b[i]);
      }
    }
  }
  let fields = least >> vec3u(24u);
  let product = fields.x + (facts.w >> 23u) + fields.y;
  let is_small = (product < 255u) | (fields.z < 25u);
  let is_subnormal = fields.y == 0u;
  if GUARDED & (is_small | is_subnormal | (most >= (227u << 24u))) {
    return false;
  }
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    terms[i] = f_plus_zero(terms[i]);
  }
  put_terms();
  return true;
}

fn finish() {
  if FAST {
    if finished_quickly() {
      return;
    }
  }
  // An array that is indexed by a variable would leave the registers, so the values move down.
  var last_four = vec4u();
  for (var i = 0u; (i < EACH) & inside(i); i++) {
    var result = F_NAN;
    if facts.w != F_NAN {
      var by = vec3u(facts.zw, F_ONE);
      if is(WEIGHTED) {
        by.z = weights(i)[i % WORDS];
      }
      result = held[0];
      for (var turn = 0u; turn < 3u; turn++) {
        result = f_mul(result, by.x);
        by = by.yzx;
      }
      if is(BIASED) {
        result = f_add(result, biases(i)[i % WORDS]);
      }
    }
    last_four = vec4u(last_four.yzw, f_plus_zero(result));
    if (i + 1u) % WORDS == 0u {
      put(i, last_four);
    }
    // @unroll
    for (var j = 0u; j < EACH; j++) {
      held[j] = held[(j + 1u) % EACH];
    }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  if normed_directly(group.y, thread) {
    return;
  }
  by_stages(group, thread);
}
