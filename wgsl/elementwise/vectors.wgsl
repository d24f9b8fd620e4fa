// IEEE 754's operations on four values at once, for generated kernels. Hardware does all four, and
// one test of the operands says whether any needs doing again. That is rare, so it is a short loop.

// @include "arithmetic/binary32.wgsl"

const FRACTION = vec4u(0x7FFFFFu);

fn fields(a: vec4u) -> vec4u {
  return (a << vec4u(1u)) >> vec4u(24u);
}

fn significands(a: vec4u) -> vec4u {
  return (a & FRACTION) | vec4u(F_NORMAL);
}

// A mask such as −3.4e38 or −inf swallows an addend that is under a quarter of its last place.
fn careful_add(a: u32, b: u32) -> u32 {
  let large = max(a & F_MAGNITUDE, b & F_MAGNITUDE);
  if (large <= F_INF) & (large - min(a & F_MAGNITUDE, b & F_MAGNITUDE) >= (26u << 23u)) {
    return select(b, a, large == (a & F_MAGNITUDE));
  }
  return f_add(a, b);
}

// The test is `f_add`'s.
fn f_add4(a: vec4u, b: vec4u) -> vec4u {
  var sum = tame_add4(a, b);
  let larger = max(a << vec4u(1u), b << vec4u(1u)) - (27u << 24u);
  let worst = max(max(larger.x, larger.y), max(larger.z, larger.w));
  if GUARDED & ((worst >= (227u << 24u)) | any((a ^ b) == vec4u(F_SIGN))) {
    sum = a;
    var other = b;
    for (var lane = 0u; lane < 4u; lane++) {
      sum = vec4u(sum.yzw, careful_add(sum.x, other.x));
      other = other.yzwx;
    }
  }
  return sum;
}

// The square of a tiny gradient is far under the least subnormal, and so is a zero.
fn careful_mul(a: u32, b: u32) -> u32 {
  if (a & F_MAGNITUDE) + (b & F_MAGNITUDE) < (102u << 23u) {
    return (a ^ b) & F_SIGN;
  }
  return f_mul(a, b);
}

// The test is the first of `f_mul`'s.
fn f_mul4(a: vec4u, b: vec4u) -> vec4u {
  var product = tame_mul4(a, b);
  let further = max((a << vec4u(1u)) - (64u << 24u), (b << vec4u(1u)) - (64u << 24u));
  if GUARDED & (max(max(further.x, further.y), max(further.z, further.w)) >= (126u << 24u)) {
    product = a;
    var other = b;
    for (var lane = 0u; lane < 4u; lane++) {
      product = vec4u(product.yzw, careful_mul(product.x, other.x));
      other = other.yzwx;
    }
  }
  return product;
}

// WGSL's `/` and `inverseSqrt` may be a few ulp out, and differ between adapters. Below they only
// guess a significand. Its remainder is exact in integers, and brings any such guess to one result.
fn guessed_significands(guess: vec4f) -> vec4u {
  return bitcast<vec4u>(guess) - (149u << 23u);
}

fn whole_steps(remainder: vec4u, per_unit: vec4f) -> vec4u {
  return bitcast<vec4u>(vec4i(vec4f(bitcast<vec4i>(remainder)) * per_unit));
}

fn f_div4(a: vec4u, b: vec4u) -> vec4u {
  let top = significands(a);
  let bottom = significands(b);
  let smaller = select(vec4u(), vec4u(1u), top < bottom);
  let dividend = top << (smaller + 23u);
  let inverse = 1.0 / bitcast<vec4f>(bottom + (149u << 23u));
  var q = guessed_significands(bitcast<vec4f>(top + ((smaller + 172u) << vec4u(23u))) * inverse);
  q += whole_steps(dividend - q * bottom, inverse);
  // A quotient is never a tie.
  let twice = bitcast<vec4i>((dividend - q * bottom) * 2u);
  q = select(select(q, q - 1u, twice < -vec4i(bottom)), q + 1u, twice > vec4i(bottom));

  let exponent = fields(a) - fields(b) + 126u - smaller;
  let zero = (a << vec4u(1u)) == vec4u();
  let size = select((exponent << vec4u(23u)) + q, vec4u(), zero);
  var quotient = ((a ^ b) & vec4u(F_SIGN)) | size;
  let beyond = select(max(fields(a) - 1u, exponent), vec4u(), zero);
  var doubts = max(beyond, fields(b) - 1u);
  if any(doubts >= vec4u(253u)) {
    var x = a;
    var y = b;
    for (var lane = 0u; lane < 4u; lane++) {
      if doubts.x >= 253u {
        quotient.x = soft_div(x.x, y.x);
      }
      quotient = quotient.yzwx;
      doubts = doubts.yzwx;
      x = x.yzwx;
      y = y.yzwx;
    }
  }
  return quotient;
}

fn f_sqrt4(a: vec4u) -> vec4u {
  let field = a >> vec4u(23u);
  let even = ~field & vec4u(1u);
  let radicand = significands(a) << (even + 23u);
  let scaled = bitcast<vec4f>(significands(a) + ((even + 172u) << vec4u(23u)));
  let inverse = inverseSqrt(scaled);
  var r = guessed_significands(scaled * inverse);
  r += whole_steps(radicand - r * r, 0.5 * inverse);
  let rest = bitcast<vec4i>(radicand - r * r);
  r = select(select(r, r - 1u, rest <= -vec4i(r)), r + 1u, rest > vec4i(r));

  let zero = (a << vec4u(1u)) == vec4u();
  var root = select((((field + 125u) >> vec4u(1u)) << vec4u(23u)) + r, a, zero);
  var doubts = select(field - 1u, vec4u(), zero);
  if any(doubts >= vec4u(254u)) {
    var x = a;
    for (var lane = 0u; lane < 4u; lane++) {
      if doubts.x >= 254u {
        root.x = soft_sqrt(x.x);
      }
      root = root.yzwx;
      doubts = doubts.yzwx;
      x = x.yzwx;
    }
  }
  return root;
}

// Hardware alone, for steps whose definitions say that they need no guard.

fn bare_subtract4(a: vec4u, b: vec4u) -> vec4u {
  return tame_add4(a, bitcast<vec4u>(-bitcast<vec4f>(b)));
}

fn bare_floor4(a: vec4u) -> vec4u {
  return bitcast<vec4u>(floor(bitcast<vec4f>(a)));
}

fn bare_to_int4(a: vec4u) -> vec4u {
  return bitcast<vec4u>(vec4i(bitcast<vec4f>(a)));
}

fn bare_from_int4(a: vec4u) -> vec4u {
  return bitcast<vec4u>(vec4f(bitcast<vec4i>(a)));
}
