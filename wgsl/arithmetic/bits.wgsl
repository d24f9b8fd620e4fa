// A binary32 value travels as its bits, in a u32, in every arithmetic. What needs no rounding is
// done on those bits, so it is the same everywhere.

const F_SIGN = 0x80000000u;
const F_MAGNITUDE = 0x7FFFFFFFu;
const F_NORMAL = 0x00800000u;
const F_INF = 0x7F800000u;
const F_NAN = 0x7FC00000u;
const F_HALF = 0x3F000000u;
const F_ONE = 0x3F800000u;
const F_TWO = 0x40000000u;

fn f_is_nan(a: u32) -> bool {
  return (a & F_MAGNITUDE) > F_INF;
}

fn f_negate(a: u32) -> u32 {
  return a ^ F_SIGN;
}

// The value itself, but +0 for −0.
fn f_plus_zero(a: u32) -> u32 {
  return select(a, 0u, a == F_SIGN);
}

// A word that rises with the value, with −0 below +0.
fn f_rank(a: u32) -> u32 {
  return a ^ (bitcast<u32>(bitcast<i32>(a) >> 31u) | F_SIGN);
}

// Ranks from 0 for −inf, so that NaNs of both signs come last: the greatest height is a maximum.
fn f_height(a: u32) -> u32 {
  return f_rank(a) - 0x7FFFFFu;
}

fn f_of_height(height: u32) -> u32 {
  let rank = height + 0x7FFFFFu;
  return select(~rank, rank ^ F_SIGN, rank >= F_SIGN);
}

fn f_unordered(a: u32, b: u32) -> bool {
  return max(a & F_MAGNITUDE, b & F_MAGNITUDE) > F_INF;
}

// IEEE 754's comparisons: false for a NaN, and the zeros are equal.
fn f_less(a: u32, b: u32) -> bool {
  return !f_unordered(a, b) & (f_rank(f_plus_zero(a)) < f_rank(f_plus_zero(b)));
}

fn f_equal(a: u32, b: u32) -> bool {
  return !f_unordered(a, b) & (f_plus_zero(a) == f_plus_zero(b));
}

// IEEE 754-2019's maximum and minimum: a NaN wins, and −0 is below +0.
fn f_maximum(a: u32, b: u32) -> u32 {
  return select(select(a, b, f_rank(a) < f_rank(b)), F_NAN, f_unordered(a, b));
}

fn f_minimum(a: u32, b: u32) -> u32 {
  return select(select(b, a, f_rank(a) < f_rank(b)), F_NAN, f_unordered(a, b));
}
