// A short way to the weighted RMS norm, for when there are few rows and the time goes on one
// invocation's steps. A workgroup takes a row of one block.
//
// If every value and weight is zero or from 2^-40 up to 2^39, and `eps` is from 2^-60 to 1, no value
// is dropped and no step leaves the normal range. The definition's scaling then changes no bit.

// @include "float/pairs.wgsl"

// The caller's promise of all that, but for the values.
const DIRECT = 16u;

// More than any sum of squares of such values.
const TOO_MUCH = 227u << 23u;

var<workgroup> folded: vec4u;

fn normed_directly(which: u32, thread: u32) -> bool {
  if !is(DIRECT) {
    return false;
  }
  let quads = params.width / 4u;
  var values = array<vec4u, 4>();
  var factors = array<vec4u, 4>();
  var squares = array<vec4u, 4>();
  // The least magnitudes that are not zero, negated, and the greatest.
  var least = vec4u();
  var most = vec4u();
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    let quad = min(thread + i * THREADS, quads - 1u);
    values[i] = vec4u(x[(params.x_at + which * params.x_stride) / 4u + quad]);
    factors[i] = vec4u(weight[params.weight_at / 4u + quad]);
  }
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    if thread + i * THREADS < quads {
      least = max(least, max(vec4u() - values[i] - values[i], vec4u() - factors[i] - factors[i]));
      most = max(most, max(values[i] + values[i], factors[i] + factors[i]));
      squares[i] = tame_mul4(values[i], values[i]);
    }
  }
  let wild = any(vec4u() - least - 1u < vec4u((87u << 24u) - 1u)) | any(most >= vec4u(166u << 24u));
  let own = in_pairs4(squares[0], squares[2], squares[1], squares[3]);
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    totals[4u * thread + i] = select(own[i], TOO_MUCH, wild);
  }
  for (var left = 64u; left >= 4u; left /= 16u) {
    workgroupBarrier();
    if thread < left {
      // @unroll
      for (var i = 0u; i < EACH; i++) {
        terms[i] = totals[thread + i * left];
      }
      fold(1u, 1u);
      totals[thread] = terms[0];
    }
  }
  workgroupBarrier();
  if thread == 0u {
    folded = vec4u(totals[0], totals[1], totals[2], totals[3]);
  }
  let last = workgroupUniformLoad(&folded);
  if any(last >= vec4u(TOO_MUCH)) {
    return false;
  }
  // The mean, and then the reciprocal of the root.
  var ratio = vec2u(in_pairs(last.xzyw), params.count);
  for (var turn = 0u; turn < 2u; turn++) {
    ratio.x = f_div4(vec4u(ratio.x), vec4u(ratio.y)).x;
    if turn == 0u {
      ratio = vec2u(F_ONE, f_sqrt4(vec4u(tame_add(ratio.x, params.eps))).x);
    }
  }
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    if thread + i * THREADS < quads {
      let result = tame_mul4(tame_mul4(values[i], vec4u(ratio.x)), factors[i]);
      let quad = (params.out_at + which * params.out_stride) / 4u + thread + i * THREADS;
      out[quad] = item_of(select(result, vec4u(), result == vec4u(F_SIGN)));
    }
  }
  return true;
}
