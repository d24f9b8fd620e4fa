// RMSNorm of each row, or LayerNorm where `params.centred` is 1. The shift is the mean, or +0.

// @include "rows.wgsl"

@group(0) @binding(4) var<storage, read> weight: array<u32>;
@group(0) @binding(5) var<storage, read> bias: array<u32>;

const SOFTMAX = false;

// With operands below 2^30, three factors cannot overflow. If their product is at least 2^-38, none
// was small enough for a subnormal to show in it. Magnitudes are watched with the sign shifted out.
const LEAST = 89u << 24u;
const MOST = (157u << 24u) - 1u;

fn centre(value: u32) -> u32 {
  return f_add(value, f_negate(shift));
}

fn quick_centre(value: u32) -> u32 {
  watch_high(max(value << 1u, shift << 1u));
  return tame_add(value, f_negate(shift));
}

fn row_term(value: u32) -> u32 {
  let centred = centre(value);
  return f_mul(centred, centred);
}

fn quick_term(value: u32) -> u32 {
  let centred = quick_centre(value);
  // The square of a value that was flushed to zero is zero too.
  watch_low((centred << 1u) - 1u);
  return tame_mul(centred, centred);
}

fn row_scale(total: u32) -> u32 {
  return f_rsqrt(f_add(row_mean(total), params.eps));
}

// Adding −0 changes nothing.
fn bias_of(column: u32) -> u32 {
  var value = F_SIGN;
  if params.centred != 0u {
    value = bias[params.bias_at + column];
  }
  return value;
}

fn row_finish(value: u32, column: u32) -> u32 {
  let scaled = f_mul(f_mul(centre(value), scale), weight[params.weight_at + column]);
  return f_add(scaled, bias_of(column));
}

fn quick_finish(value: u32, column: u32) -> u32 {
  let factors = vec3u(scale, weight[params.weight_at + column], bias_of(column));
  let scaled = tame_mul(tame_mul(quick_centre(value), factors.x), factors.y);
  let result = tame_add(scaled, factors.z);
  watch_high(max(factors.x << 1u, max(factors.y << 1u, factors.z << 1u)));
  watch_low(min(scaled << 1u, result << 1u));
  return result;
}
