// Softmax of each row. The shift is the row's maximum.

// @include "rows.wgsl"

const SOFTMAX = true;

// A term is zero or normal, and at most 1. The bits of a product are at least the sum of its
// factors' less those of 1, so that sum shows whether the product is normal too.
const LEAST = F_ONE + F_NORMAL - 1u;
const MOST = F_ONE;

fn row_term(value: u32) -> u32 {
  return f_exp_below(value, shift);
}

fn quick_term(value: u32) -> u32 {
  return row_term(value);
}

fn row_scale(total: u32) -> u32 {
  let finite = (shift & F_MAGNITUDE) < F_INF;
  return select(F_NAN, select(f_recip(total), F_ONE, total == F_ONE), finite);
}

fn row_finish(term: u32, column: u32) -> u32 {
  return f_mul(term, scale);
}

fn quick_finish(term: u32, column: u32) -> u32 {
  watch_low(min(term - 1u, F_ONE) + scale);
  watch_high(scale);
  return tame_mul(term, scale) & F_MAGNITUDE;
}
