// RMSNorm of each row, or LayerNorm where `params.centred` is 1.

// @include "rows.wgsl"

@group(0) @binding(4) var<storage, read> weight: array<u32>;
@group(0) @binding(5) var<storage, read> bias: array<u32>;

const SHIFT_IS_MAXIMUM = false;

fn centre(value: u32, mean: u32) -> u32 {
  if params.centred != 0u {
    return f_add(value, f_negate(mean));
  }
  return value;
}

fn row_term(value: u32, mean: u32) -> u32 {
  let centred = centre(value, mean);
  return f_mul(centred, centred);
}

fn row_scale(total: u32, mean: u32) -> u32 {
  return f_rsqrt(f_add(row_mean(total), params.eps));
}

fn row_finish(value: u32, is_term: bool, column: u32, mean: u32, scale: u32) -> u32 {
  let result = f_mul(f_mul(centre(value, mean), scale), weight[params.weight_at + column]);
  if params.centred != 0u {
    return f_add(result, bias[params.bias_at + column]);
  }
  return result;
}
