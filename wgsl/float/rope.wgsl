// Rotary position embedding. An invocation turns one pair of values of one head.

// @include "scalar.wgsl"

struct Params {
  rows: u32,
  heads: u32,
  pairs: u32,
  first_pair: u32,
  half_width: u32,
  row_stride: u32,
  base: u32,
  // A row's position is `positions[row]` where this is 1, and otherwise `offset + row`.
  listed: u32,
  offset: u32,
  positions_at: u32,
  x_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> positions: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

const MINUS_HALF_PI = array(0xBFC90000u, 0xB9FDAA22u, 0xAC346000u);

const LN = 0u;
const SIN = 5u;
const COS = 10u;
const SERIES = array(
  0x3DE38E39u, 0x3E124925u, 0x3E4CCCCDu, 0x3EAAAAABu, F_ONE,
  0x3638EF1Du, 0xB9500D01u, 0x3C088889u, 0xBE2AAAABu, F_ONE,
  0x37D00D01u, 0xBAB60B61u, 0x3D2AAAABu, 0xBF000000u, F_ONE,
);

fn series(which: u32, at: u32) -> u32 {
  var y = SERIES[which];
  // @unroll if FAST
  for (var term = 0u; term < 4u; term++) {
    y = tame_add(tame_mul(y, at), SERIES[which + term + 1u]);
  }
  return y;
}

// The natural logarithm within 22 ulp, for finite y ≥ 1.
fn ln(y: u32) -> u32 {
  let m = (y & 0x7FFFFFu) | F_ONE;
  let s = tame_mul(tame_add(m, f_negate(F_ONE)), f_recip(tame_add(m, F_ONE)));
  let whole = tame_mul(tame_from_u32((y >> 23u) - 127u), 0x3F317218u);
  return tame_add(whole, tame_mul(tame_add(s, s), series(LN, tame_mul(s, s))));
}

// The sine and cosine within 2·10^-6, for 0 ≤ angle ≤ 2^17.
fn sincos(angle: u32) -> vec2u {
  let q = tame_floor(tame_add(tame_mul(angle, 0x3F22F983u), F_HALF));
  var r = angle;
  // @unroll if FAST
  for (var part = 0u; part < 3u; part++) {
    r = tame_add(r, tame_mul(q, MINUS_HALF_PI[part]));
  }
  let square = tame_mul(r, r);
  let turned = vec2u(f_plus_zero(tame_mul(r, series(SIN, square))), series(COS, square));
  let quadrant = bitcast<u32>(tame_to_i32(q));
  let signs = (vec2u(quadrant, quadrant + 1u) << vec2u(30u)) & vec2u(F_SIGN);
  return select(turned, turned.yx, (quadrant & 1u) != 0u) ^ signs;
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let pair = id.x % params.pairs;
  let head = (id.x / params.pairs) % params.heads;
  let row = id.x / params.pairs / params.heads;
  if row >= params.rows {
    return;
  }
  var position = params.offset + row;
  if params.listed != 0u {
    position = positions[params.positions_at + row];
  }
  let steps = f_negate(tame_from_u32(2u * (params.first_pair + pair)));
  let fraction = tame_mul(steps, f_recip(tame_from_u32(2u * params.half_width)));
  let frequency = f_exp(tame_mul(fraction, ln(params.base)));
  let turn = sincos(tame_mul(tame_from_u32(position), frequency));

  let at = row * params.row_stride + head * 2u * params.half_width + pair;
  var values = vec2u(x[params.x_at + at], x[params.x_at + at + params.half_width]);
  for (var side = 0u; side < 2u; side++) {
    let sine = select(turn.x, f_negate(turn.x), side == 0u);
    let turned = f_add(f_mul(values.x, turn.y), f_mul(values.y, sine));
    out[params.out_at + at + side * params.half_width] = turned;
    values = values.yx;
  }
}
