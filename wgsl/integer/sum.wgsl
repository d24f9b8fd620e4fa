// The exact sum of floats. A team of invocations sums one segment of one row into a record, and
// later dispatches sum those records in the same way, until one is left for each row.
//
// A record is a 320-bit two's-complement total in units of 2^-149, as twenty 16-bit digits with
// room to spare; then whether a NaN, +inf and −inf were met; then the number of words read.
//
// Another file has `absorb_batch`, which adds up BATCH words in registers if it can.

// @include "arithmetic/binary32.wgsl"

const THREADS = 128u;
const DIGITS = 20u;
const NANS = 20u;
const PLUS_INFINITIES = 21u;
const MINUS_INFINITIES = 22u;
const COUNT = 23u;
const RECORD_WORDS = 24u;

// What a team writes.
const RECORD = 0u;
const ROUNDED = 1u;
const LIMBS = 2u;

struct Params {
  // Jobs are numbered over (outer, segment, inner).
  extents: vec4u,
  x_strides: vec4u,
  out_strides: vec4u,
  // A segment has `span` items, `step` words apart, and `left` remain from the first segment on.
  span: u32,
  step: u32,
  left: u32,
  // A team's members are `across` invocations apart.
  team: u32,
  across: u32,
  divisor: u32,
  reads_records: u32,
  writes: u32,
  // DIGITS, as a bound that Mesa cannot see. It would write the loops out and take thrice as long
  // to compile.
  digits: u32,
  x_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

// Word w of invocation t's record is at w·THREADS + t, so no two contend for a bank.
var<workgroup> records: array<u32, RECORD_WORDS * THREADS>;

// Adds term·2^place. That moves no digit by 2^16, so a team can take 2^15 words before it carries.
fn deposit(term: i32, place: u32, thread: u32) {
  let at = (place >> 4u) * THREADS + thread;
  let rest = term >> ((16u - (place & 15u)) & 31u);
  records[at] += (bitcast<u32>(term) << (place & 15u)) & 0xFFFFu;
  records[at + THREADS] += bitcast<u32>(rest) & 0xFFFFu;
  records[at + 2u * THREADS] += bitcast<u32>(rest >> 16u);
}

fn sign_of(word: u32) -> i32 {
  return 1i - 2i * i32(word >> 31u);
}

fn absorb(word: u32, thread: u32) {
  if (word & F_INF) == F_INF {
    let kind = select(PLUS_INFINITIES + (word >> 31u), NANS, f_is_nan(word));
    records[kind * THREADS + thread] = 1u;
  } else {
    let place = max((word << 1u) >> 24u, 1u) - 1u;
    deposit(sign_of(word) * i32((word & F_MAGNITUDE) - (place << 23u)), place, thread);
  }
}

// `count` words, `stride` apart. The last batch ends with the last word, and so may repeat some.
fn absorb_all(start: u32, stride: u32, count: u32, thread: u32) {
  for (var done = 0u; done < count; done += BATCH) {
    let end = min(done + BATCH, count);
    if count >= BATCH {
      var words = array<u32, BATCH>();
      let first = start + (end - BATCH) * stride;
      // @unroll
      for (var i = 0u; i < BATCH; i++) {
        words[i] = x[first + i * stride];
      }
      if end - done < BATCH {
        // @unroll
        for (var i = 0u; i < BATCH; i++) {
          words[i] = select(0u, words[i], end - done >= BATCH - i);
        }
      }
      var least = 0xFFFFFFFFu;
      var most = 0u;
      // @unroll
      for (var i = 0u; i < BATCH; i++) {
        least = min(least, (words[i] << 1u) - 1u);
        most = max(most, words[i] << 1u);
      }
      if absorb_batch(words, least >> 24u, most >> 24u, thread) {
        continue;
      }
    }
    for (var one = done; one < end; one++) {
      absorb(x[start + one * stride], thread);
    }
  }
}

// Multiplies the total by `sign`, and brings every digit back into 16 bits. Gives a bit for each
// digit that is not zero.
fn carry(sign: i32, thread: u32) -> u32 {
  var carried = 0i;
  var used = 0u;
  for (var digit = 0u; digit < params.digits; digit += 4u) {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      carried += sign * bitcast<i32>(records[(digit + i) * THREADS + thread]);
      let kept = bitcast<u32>(carried) & 0xFFFFu;
      records[(digit + i) * THREADS + thread] = kept;
      used |= min(kept, 1u) << ((digit + i) & 31u);
      carried >>= 16u;
    }
  }
  return used;
}

fn met(kind: u32, thread: u32) -> bool {
  return records[kind * THREADS + thread] != 0u;
}

// The digit so many below `top`, which is zero past the lowest.
fn below(top: u32, places: u32, thread: u32) -> u32 {
  return select(0u, records[(max(top, places) - places) * THREADS + thread], top >= places);
}

// The upper word of two, after a shift to the left.
fn shifted(upper: u32, lower: u32, places: u32) -> u32 {
  return (upper << (places & 31u)) | ((lower >> 1u) >> (~places & 31u));
}

// The total over the divisor, rounded once.
fn rounded(thread: u32) -> u32 {
  let negative = records[(DIGITS - 1u) * THREADS + thread] >= 0x8000u;
  let used = carry(select(1i, -1i, negative), thread);
  let top = firstLeadingBit(used | 1u);
  let head = (below(top, 0u, thread) << 16u) | below(top, 1u, thread);
  let middle = (below(top, 2u, thread) << 16u) | below(top, 3u, thread);
  let tail = below(top, 4u, thread) << 16u;
  let places = countLeadingZeros(head);
  let upper = shifted(head, middle, places);
  let lower = shifted(middle, tail, places);
  let sticky = (tail << (places & 31u)) | u32(firstTrailingBit(used) + 4u < top);
  var exponent = i32(16u * top) - 8 - i32(places);
  var significand = (upper >> 1u) | min((upper & 1u) | lower | sticky, 1u);
  if params.divisor != 1u {
    // Long division of the leading 62 bits, which leave `quotient` as its own bits come in.
    let spare = countLeadingZeros(params.divisor);
    let divisor = params.divisor << (spare & 31u);
    var rest = upper >> 2u;
    var quotient = shifted(upper, lower, 30u);
    for (var bit = 0u; bit < params.digits + 12u; bit++) {
      let doubled = shifted(rest, quotient, 1u);
      let fits = (rest >= F_SIGN) | (doubled >= divisor);
      rest = doubled - select(0u, divisor, fits);
      quotient = 2u * quotient + u32(fits);
    }
    let short = 1u - (quotient >> 30u);
    significand = (quotient * (1u + short)) | min(rest | (lower & 3u) | sticky, 1u);
    exponent += i32(spare) - 31 - i32(short);
  }
  let magnitude = soft_pack(exponent, significand);
  var result = select(magnitude | select(0u, F_SIGN, negative), 0u, used == 0u);
  let plus = met(PLUS_INFINITIES, thread);
  let minus = met(MINUS_INFINITIES, thread);
  result = select(select(result, F_INF, plus), F_INF | F_SIGN, minus);
  return select(result, F_NAN, met(NANS, thread) | (plus & minus));
}

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let member = thread / params.across % params.team;
  let teams = THREADS / params.team;
  let block = thread / (params.across * params.team);
  let job = group.x * teams + block * params.across + thread % params.across;
  let rest = job / params.extents.z;
  let place = vec3u(rest / params.extents.y, rest % params.extents.y, job % params.extents.z);
  let employed = place.x < params.extents.x;
  let items = select(0u, min(params.span, params.left - place.y * params.span), employed);
  let start = params.x_at + dot(place, params.x_strides.xyz);

  for (var word = 0u; word < params.digits + 4u; word++) {
    records[word * THREADS + thread] = 0u;
  }
  if params.reads_records != 0u {
    for (var item = member; item < items; item += params.team) {
      for (var word = 0u; word < params.digits + 4u; word += 8u) {
        // @unroll
        for (var i = 0u; i < 8u; i++) {
          records[(word + i) * THREADS + thread] += x[start + item * RECORD_WORDS + word + i];
        }
      }
    }
  } else {
    let count = (items + params.team - 1u - member) / params.team;
    absorb_all(start + member * params.step, params.team * params.step, count, thread);
    records[COUNT * THREADS + thread] = count;
  }

  for (var round = 1u; round <= firstTrailingBit(params.team); round++) {
    let apart = params.team >> (round & 31u);
    workgroupBarrier();
    // The whole team shares each round: twice `apart` records become `apart`.
    let mine = thread - (member & ~(apart - 1u)) * params.across;
    let first = member >> (firstTrailingBit(apart) & 31u);
    for (var word = first; word < params.digits + 4u; word += 1u << (round & 31u)) {
      records[word * THREADS + mine] += records[word * THREADS + mine + apart * params.across];
    }
  }
  workgroupBarrier();
  if (member != 0u) | !employed {
    return;
  }
  _ = carry(1i, thread);
  let to = params.out_at + dot(place, params.out_strides.xyz);
  if params.writes == RECORD {
    for (var word = 0u; word < params.digits + 4u; word++) {
      out[to + word] = records[word * THREADS + thread];
    }
  } else if params.writes == ROUNDED {
    out[to] = rounded(thread);
  } else {
    for (var limb = 0u; limb < params.digits / 2u; limb++) {
      let at = 2u * limb * THREADS + thread;
      out[to + limb] = records[at] | (records[at + THREADS] << 16u);
    }
    let infinite = met(PLUS_INFINITIES, thread) | met(MINUS_INFINITIES, thread);
    out[to + 10u] = u32(met(NANS, thread) | infinite);
    out[to + 11u] = records[COUNT * THREADS + thread];
  }
}
