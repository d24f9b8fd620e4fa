// Softmax of each row.

// @include "rows.wgsl"

const SHIFT_IS_MAXIMUM = true;

fn row_term(value: u32, top: u32) -> u32 {
  return f_exp_below(value, top);
}

fn row_scale(total: u32, top: u32) -> u32 {
  return select(select(f_recip(total), F_ONE, total == F_ONE), F_NAN, (top & F_MAGNITUDE) >= F_INF);
}

fn row_finish(value: u32, is_term: bool, column: u32, top: u32, scale: u32) -> u32 {
  var term = value;
  if !is_term {
    term = row_term(value, top);
  }
  return f_mul(term, scale);
}
