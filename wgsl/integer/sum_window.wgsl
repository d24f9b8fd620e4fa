// Sums a batch in integers, if its words are zero or normal and lie within 23 places of one
// another. The part below 2^24 is what the sum mod 2^32 has beyond the upper part.

// `most` is the greatest exponent field, and no word but a zero has one below `least`.
fn absorb_batch(words: array<u32, BATCH>, least: u32, most: u32, thread: u32) -> bool {
  let base = max(most, 24u) - 24u;
  if (most == 255u) | (least <= base) {
    return false;
  }
  var upper = 0i;
  var wrapped = 0u;
  // @unroll
  for (var i = 0u; i < BATCH; i++) {
    let doubled = words[i] << 1u;
    let places = (doubled - ((base + 1u) << 24u)) >> 24u;
    let term = sign_of(words[i]) * i32(min((words[i] & 0x7FFFFFu) | F_NORMAL, doubled));
    upper += term >> ((24u - places) & 31u);
    wrapped += bitcast<u32>(term) << (places & 31u);
  }
  deposit(bitcast<i32>(wrapped - (bitcast<u32>(upper) << 24u)), base, thread);
  deposit(upper, base + 24u, thread);
  return true;
}
