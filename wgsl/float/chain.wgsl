// A chain of additions over workgroup memory. The including file declares `terms`.

// Goes on from `start` with every `stride`th term from `first` up to `end`.
//
// Terms that are zero, or from 2^-103 up to 2^102, are all multiples of the smallest normal value,
// so no partial sum is subnormal, and none overflows. A guarded chain bets on that, and goes over
// the terms again if it loses.
fn chain(start: u32, first: u32, stride: u32, end: u32) -> u32 {
  var sum = start;
  var least = (start << 1u) - 1u;
  var most = start << 1u;
  var at = first;
  if FAST {
    for (; at + 7u * stride < end; at += 8u * stride) {
      // @unroll if FAST
      for (var i = 0u; i < 8u; i++) {
        let term = terms[at + i * stride];
        sum = tame_add(sum, term);
        least = min(least, (term << 1u) - 1u);
        most = max(most, term << 1u);
      }
    }
  }
  if GUARDED & ((least < (24u << 24u) - 1u) | (most >= (229u << 24u))) {
    sum = start;
    at = first;
  }
  // A chain from +0 never reaches −0.
  sum = f_plus_zero(sum);
  for (; at < end; at += stride) {
    sum = f_add(sum, terms[at]);
  }
  return sum;
}
