// Pinned sums of pinned sums. Mesa takes the common factor out of fma(a, 1, fma(b, 1, c)) when the
// inner one has no other use, which adds a to b first. So the second sum is hidden behind an XOR
// with a zero that is known only at run time.

fn tame_join4(a: vec4u, b: vec4u) -> vec4u {
  return tame_add4(a, b ^ vec4u(bitcast<u32>(opaque.minus_zero) << 1u));
}

// (a + b) + (c + d), where any of the four may be a sum.
fn in_pairs4(a: vec4u, b: vec4u, c: vec4u, d: vec4u) -> vec4u {
  return tame_join4(tame_join4(a, b), tame_join4(c, d));
}

fn in_pairs(x: vec4u) -> u32 {
  return in_pairs4(x.xxxx, x.yyyy, x.zzzz, x.wwww).x;
}
