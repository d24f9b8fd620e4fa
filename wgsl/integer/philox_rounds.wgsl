// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).

// The low and high words of x·(2^16·upper + lower). WGSL has no wide product, and the usual four
// partial ones can be three. The carry out of lower·(x mod 2^16) is below 2^16, and bits 16 to 31
// of the whole product are known, which leaves only one value for the middle sum's upper half.
// `bias` keeps that sum, negated, within a word, which needs |upper| + lower < 2^16.
// `plus` is added to the high word.
fn multiply(x: u32, upper: u32, lower: u32, bias: u32, plus: u32) -> vec2u {
  let low = x * ((upper << 16u) + lower);
  let half = x >> 16u;
  let middle = half * ((upper << 16u) - lower) + (x * (0u - upper) + (bias << 16u));
  return vec2u(low, ~((half * (0u - upper) + (~bias - plus)) + ((middle + (low >> 16u)) >> 16u)));
}

fn philox_block(first_key: vec2u, counter: vec4u, index: u32) -> vec4u {
  var c = counter;
  c.x += index;
  if c.x < index {
    c.y++;
    c.z += u32(c.y == 0u);
    c.w += u32((c.y | c.z) == 0u);
  }
  var key = first_key;
  // @unroll
  for (var round = 0u; round < 10u; round++) {
    let first = multiply(c.x, 0xD251u, 0x1F53u, 0xFFFFu, 0u);
    // The second multiplier, 0xCD9E8D57, is taken as that less 2^32.
    let second = multiply(c.z, 0xFFFFCD9Eu, 0x8D57u, 0x8D58u, c.z);
    c = vec4u(second.y ^ c.y ^ key.x, second.x, first.y ^ c.w ^ key.y, first.x);
    key += vec2u(0x9E3779B9u, 0xBB67AE85u);
  }
  return c;
}
