// The exact sum of floats. A team of invocations sums one segment of one row into a record, and
// later dispatches sum those records in the same way, until one is left for each row.
//
// A record is a 320-bit two's-complement total in units of 2^-149, as twenty 16-bit digits with
// room to spare; then whether a NaN, +inf and −inf were met; then the number of words read.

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
  team: u32,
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

// Adds term·2^place. A word moves a digit by at most 2^23, and a batch by no more than its words
// would, so an invocation can take 240 words before it carries.
fn deposit(term: i32, place: u32, thread: u32) {
  let at = (place >> 4u) * THREADS + thread;
  records[at] += (bitcast<u32>(term) << (place & 15u)) & 0xFFFFu;
  records[at + THREADS] += bitcast<u32>(term >> ((16u - (place & 15u)) & 31u));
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

// Sums a batch in registers, if its words are zero or normal and lie within 23 places of one
// another. The part below 2^24 is what the sum mod 2^32 has beyond the upper part.
fn absorb_batch(first: u32, stride: u32, thread: u32) -> bool {
  var words = array<u32, BATCH>();
  var least = 0xFFFFFFFFu;
  var most = 0u;
  // @unroll
  for (var i = 0u; i < BATCH; i++) {
    words[i] = x[first + i * stride];
    least = min(least, (words[i] << 1u) - 1u);
    most = max(most, words[i] << 1u);
  }
  let base = max(most >> 24u, 24u) - 24u;
  if (most >= 0xFF000000u) | ((least >> 24u) <= base) {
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
  let lower = wrapped - (bitcast<u32>(upper) << 24u);
  deposit(bitcast<i32>(lower & 0xFFFFFFu), base, thread);
  deposit(upper + bitcast<i32>(lower >> 24u), base + 24u, thread);
  return true;
}

// Multiplies the total by `sign`, and brings every digit back into 16 bits.
fn carry(sign: i32, thread: u32) {
  var carried = 0i;
  for (var digit = 0u; digit < params.digits; digit++) {
    carried += sign * bitcast<i32>(records[digit * THREADS + thread]);
    records[digit * THREADS + thread] = bitcast<u32>(carried) & 0xFFFFu;
    carried >>= 16u;
  }
}

fn met(kind: u32, thread: u32) -> bool {
  return records[kind * THREADS + thread] != 0u;
}

fn rounded(thread: u32) -> u32 {
  let negative = records[(DIGITS - 1u) * THREADS + thread] >= 0x8000u;
  carry(select(1i, -1i, negative), thread);
  // Slides a window of three digits up to the highest that is not zero.
  var top = 1u;
  for (var digit = 2u; digit < params.digits; digit++) {
    top = select(top, digit, met(digit, thread));
  }
  let head = (records[top * THREADS + thread] << 16u) | records[(top - 1u) * THREADS + thread];
  var next = 0u;
  var sticky = 0u;
  for (var digit = 0u; digit + 1u < top; digit++) {
    sticky |= next;
    next = records[digit * THREADS + thread];
  }
  let places = countLeadingZeros(head);
  let tail = next << (places & 31u);
  let bits = (head << (places & 31u)) | (tail >> 16u);
  let significand = (bits >> 1u) | min((bits & 1u) | (tail & 0xFFFFu) | sticky, 1u);
  let magnitude = soft_pack(i32(16u * top) - 8 - i32(places), significand);
  var result = select(magnitude | select(0u, F_SIGN, negative), 0u, head == 0u);
  let plus = met(PLUS_INFINITIES, thread);
  let minus = met(MINUS_INFINITIES, thread);
  result = select(select(result, F_INF, plus), F_INF | F_SIGN, minus);
  return select(result, F_NAN, met(NANS, thread) | (plus & minus));
}

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let member = thread % params.team;
  let job = group.x * (THREADS / params.team) + thread / params.team;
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
    let stride = params.team * params.step;
    var count = 0u;
    for (var item = member; item < items; item += BATCH * params.team) {
      let first = start + item * params.step;
      let end = min(item + BATCH * params.team, items);
      if item + (BATCH - 1u) * params.team < items && absorb_batch(first, stride, thread) {
        count += BATCH;
        continue;
      }
      for (var one = item; one < end; one += params.team) {
        absorb(x[start + one * params.step], thread);
        count++;
      }
    }
    records[COUNT * THREADS + thread] = count;
  }
  carry(1i, thread);
  for (var kind = NANS; kind < COUNT; kind++) {
    records[kind * THREADS + thread] = u32(met(kind, thread));
  }

  for (var round = 1u; round <= firstTrailingBit(params.team); round++) {
    let apart = params.team >> (round & 31u);
    workgroupBarrier();
    // The whole team shares each round: twice `apart` records become `apart`.
    let mine = thread - member + (member & (apart - 1u));
    let first = member >> (firstTrailingBit(apart) & 31u);
    for (var word = first; word < params.digits + 4u; word += 1u << (round & 31u)) {
      records[word * THREADS + mine] += records[word * THREADS + mine + apart];
    }
  }
  workgroupBarrier();
  if (member != 0u) | !employed {
    return;
  }
  carry(1i, thread);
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
