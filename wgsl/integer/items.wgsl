// Elements of any type as 64-bit items, and the order that they have.

// @include "arithmetic/bits.wgsl"
// @include "wide.wgsl"

// The kinds of element.
const UNSIGNED = 0u;
const SIGNED = 1u;
const FLOATING = 2u;

const ALL_ONES = 0xFFFFFFFFu;

// An element of 1, 4 or 8 bytes, from the two words that begin with the one that holds `byte`.
fn widened(words: vec2u, byte: u32, bytes: u32, kind: u32) -> vec2u {
  let spare = 32u - 8u * min(bytes, 4u);
  let top = words.x << ((spare - 8u * (byte & 3u)) & 31u);
  let signed = vec2(bitcast<i32>(top) >> (spare & 31u), bitcast<i32>(top) >> 31u);
  let narrow = select(vec2u(top >> (spare & 31u), 0u), bitcast<vec2u>(signed), kind == SIGNED);
  return select(narrow, words, bytes == 8u);
}

// An unsigned number that rises with the item. The zeros are equal, and so are NaNs, which are last.
fn key_of(item: vec2u, kind: u32) -> vec2u {
  let rank = select(f_rank(f_plus_zero(item.x)), ALL_ONES, f_is_nan(item.x));
  return vec2u(select(item.x, rank, kind == FLOATING), item.y ^ F_SIGN);
}

fn is_below(a: vec2u, b: vec2u) -> bool {
  return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

// A record is a key and then an index, which settles ties.
fn precedes(a: vec3u, b: vec3u) -> bool {
  return is_below(a.xy, b.xy) | (all(a.xy == b.xy) & (a.z < b.z));
}
