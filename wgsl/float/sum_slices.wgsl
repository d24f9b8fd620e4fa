// Sums a batch with hardware floats, 23 places at a time, and loses nothing.
//
// Adding 1.5·2^n to a smaller float rounds it to whole units of the sum's last place, and leaves
// their number in the sum's low bits, where integers add them up. What was rounded off is a float
// too, and goes on to the next slice.

// @include "arithmetic/pins.wgsl"

// `most` is the greatest exponent field, and no word but a zero has one below `least`.
fn absorb_batch(words: array<u32, BATCH>, least: u32, most: u32, thread: u32) -> bool {
  // Within these bounds no sum overflows, and nothing that is rounded off is subnormal.
  if (most > 251u) | (least < 24u) {
    return false;
  }
  var rests = words;
  var field = most + 2u;
  for (; field > least; field -= 23u) {
    let offset = (field << 23u) | 0x400000u;
    var units = 0u - BATCH * offset;
    // @unroll
    for (var i = 0u; i < BATCH; i++) {
      let sum = tame_add(rests[i], offset);
      let taken = fma(bitcast<f32>(sum), -opaque.one, bitcast<f32>(offset));
      rests[i] = tame_add(bitcast<u32>(taken), rests[i]);
      units += sum;
    }
    deposit(bitcast<i32>(units), field - 1u, thread);
  }
  let offset = (field << 23u) | 0x400000u;
  var units = 0u - BATCH * offset;
  // @unroll
  for (var i = 0u; i < BATCH; i++) {
    units += tame_add(rests[i], offset);
  }
  deposit(bitcast<i32>(units), field - 1u, thread);
  return true;
}
