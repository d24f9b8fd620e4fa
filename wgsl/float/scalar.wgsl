// The scalar functions, from additions and multiplications alone. Each keeps its own steps tame:
// where one may underflow, the result is added to a constant too large to show it.

// 1/y within 2 ulp, for 1 ≤ y < 2^125.
fn f_recip(y: u32) -> u32 {
  var r = 0x7EF311C3u - y;
  // @unroll if FAST
  for (var round = 0u; round < 3u; round++) {
    r = tame_mul(r, tame_add(F_TWO, f_negate(tame_mul(y, r))));
  }
  return r;
}

// 1/√y within 2 ulp, for every y.
fn f_rsqrt(y: u32) -> u32 {
  let power = select(0i, 32i, y < 0x0D800000u) - select(0i, 32i, y > 0x71800000u);
  // The scaling is exact. A subnormal is an integer times 2^-149, so it is converted as one.
  let normal = select(y, tame_from_u32(y & 0x7FFFFFu) - (149u << 23u), y < F_NORMAL);
  let scaled = normal + (bitcast<u32>(power) << 24u);
  let halved = scaled - F_NORMAL;
  var r = 0x5F3759DFu - (scaled >> 1u);
  // @unroll if FAST
  for (var round = 0u; round < 3u; round++) {
    r = tame_mul(r, tame_add(0x3FC00000u, f_negate(tame_mul(halved, tame_mul(r, r)))));
  }
  r = select(r + (bitcast<u32>(power) << 23u), select(F_NAN, 0u, y == F_INF), y >= F_INF);
  return select(r, F_INF, (y << 1u) == 0u);
}

const EXP_LOWEST = 0xC2AE0000u;  // −87
const EXP_OVERFLOWS = 0x42B17218u;
const EXP_MINUS_LN2 = array(0xBF317000u, 0xB805FDF4u);
const EXP_SERIES = array(0x3C088889u, 0x3D2AAAABu, 0x3E2AAAABu, F_HALF, F_ONE, F_ONE);

// e^x within 3.1 ulp, for x from EXP_LOWEST up to EXP_OVERFLOWS.
fn tame_exp(x: u32) -> u32 {
  let k = tame_floor(tame_add(tame_mul(x, 0x3FB8AA3Bu), F_HALF));
  var r = x;
  // @unroll if FAST
  for (var part = 0u; part < 2u; part++) {
    r = tame_add(r, tame_mul(k, EXP_MINUS_LN2[part]));
  }
  var y = 0x3AB60B61u;
  // @unroll if FAST
  for (var term = 0u; term < 6u; term++) {
    y = tame_add(tame_mul(y, r), EXP_SERIES[term]);
  }
  return y + (bitcast<u32>(tame_to_i32(k)) << 23u);
}

fn f_exp(x: u32) -> u32 {
  let y = select(tame_exp(x), F_INF, bitcast<i32>(x) >= i32(EXP_OVERFLOWS));
  return select(select(y, 0u, x > EXP_LOWEST), F_NAN, f_is_nan(x));
}

// exp(x − top), for a finite `top` that is at least x. From 2^126 up, where the difference could
// overflow, two values that differ at all are more than 87 apart.
fn f_exp_below(x: u32, top: u32) -> u32 {
  let difference = tame_add(x, f_negate(top));
  let huge = max(x << 1u, top << 1u) >= (253u << 24u);
  let apart = huge | (difference > EXP_LOWEST);
  return select(tame_exp(difference), select(0u, F_ONE, x == top), apart);
}

// 1/(1 + e^−x) within 4.5 ulp from −86 up, given e^−x.
fn f_sigmoid(x: u32, exp_of_minus_x: u32) -> u32 {
  let y = tame_add(F_ONE, exp_of_minus_x);
  let inside = select(f_recip(y), F_ONE, y == F_ONE);
  return select(select(inside, 0u, x > 0xC2AC0000u), F_NAN, f_is_nan(x));
}
