// The norms, or a row's moments. The facts are the greatest magnitude, the mean of the offsets, and
// the two `factors`. The functions that are not here are those of ops/scalar/rowwise.py.

// @include "rows.wgsl"

// Each row's first value, which may be outside the part of it that `x` binds.
@group(0) @binding(4) var<storage, read> firsts: array<u32>;
@group(0) @binding(5) var<storage, read> weight: array<u32>;
@group(0) @binding(6) var<storage, read> bias: array<u32>;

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

fn advance(stage: u32) {
  if stage == 0u {
    // @unroll
    for (var i = 0u; i < EACH; i++) {
      terms[i] = held[i] & F_MAGNITUDE;
    }
  } else if stage == 1u {
    let pivot = pivot_of(row, facts.x);
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      if wanted(i) {
        held[i] = tame_add(rescaled(held[i], facts.x), f_negate(pivot));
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
    out[params.out_at + 2u * led] = both.x;
    out[params.out_at + 2u * led + 1u] = both.y;
    return so_far;
  }
  return vec4u(so_far.xy, factors(so_far.x, mean, params.eps));
}

// A magnitude with the sign shifted out, less one: the least of these passes over zeros.
fn lowness(a: u32) -> u32 {
  return (a << 1u) - 1u;
}

// Finishes all the values on hardware floats, unless a guard finds that those may be wrong.
//
// A held value times the first factor is zero or normal. With the second factor, which is at most
// 1, it is below 2^17. So weights and biases below 2^100 cause no overflow. The least exponents show
// whether each product is zero or normal. Its sum with a bias of zero or from 2^-102 up is so too.
fn finished_quickly() -> bool {
  var results = array<u32, EACH>();
  var least = vec3u(0xFFFFFFFFu, F_ONE << 1u, 0xFFFFFFFFu);
  var most = facts.w << 1u;
  // @unroll if FAST
  for (var i = 0u; i < EACH; i++) {
    let scaled = tame_mul(held[i], facts.z);
    least.x = min(least.x, lowness(scaled));
    results[i] = tame_mul(scaled, facts.w);
  }
  if is(WEIGHTED) {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      let w = weight[params.weight_at + column(i)];
      least.y = min(least.y, lowness(w));
      most = max(most, w << 1u);
      results[i] = tame_mul(results[i], w);
    }
  }
  if is(BIASED) {
    // @unroll if FAST
    for (var i = 0u; i < EACH; i++) {
      let b = bias[params.bias_at + column(i)];
      least.z = min(least.z, lowness(b));
      most = max(most, b << 1u);
      results[i] = tame_add(results[i], b);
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
    put(i, f_plus_zero(results[i]));
  }
  return true;
}

fn finish() {
  if FAST {
    if finished_quickly() {
      return;
    }
  }
  // An array that is indexed by a variable would leave the registers, so the values move down.
  for (var i = 0u; (i < EACH) & inside(i); i++) {
    var result = F_NAN;
    if facts.w != F_NAN {
      var by = vec3u(facts.zw, F_ONE);
      if is(WEIGHTED) {
        by.z = weight[params.weight_at + column(i)];
      }
      result = held[0];
      for (var turn = 0u; turn < 3u; turn++) {
        result = f_mul(result, by.x);
        by = by.yzx;
      }
      if is(BIASED) {
        result = f_add(result, bias[params.bias_at + column(i)]);
      }
    }
    put(i, f_plus_zero(result));
    // @unroll
    for (var j = 0u; j < 15u; j++) {
      held[j] = held[j + 1u];
    }
  }
}
