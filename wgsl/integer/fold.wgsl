// The reductions that have no order: integer sums, and the least of some keys. A team of
// invocations folds one segment of one row into a record, and later dispatches fold those records.

// @include "items.wgsl"

const THREADS = 256u;
const RECORD_BYTES = 12u;

// What an element counts as: itself, 0 or 1, or itself with −0 below +0.
const ITSELF = 0u;
const TRUTH = 1u;
const SIGNED_ZEROS = 2u;

// What a team writes.
const RECORD = 0u;
const VALUE = 1u;
const INDEX = 2u;

struct Params {
  // Jobs are numbered over (outer, segment, inner). The strides of `x` are in bytes.
  extents: vec4u,
  x_strides: vec4u,
  out_strides: vec4u,
  // A segment has `span` items, `step` bytes apart, and `left` remain from the index `first` on.
  span: u32,
  step: u32,
  left: u32,
  first: u32,
  team: u32,
  bytes: u32,
  kind: u32,
  counts_as: u32,
  adds: u32,
  // All ones to find the greatest.
  flip: u32,
  writes: u32,
  out_words: u32,
  x_byte: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

var<workgroup> records: array<vec3u, THREADS>;

fn joined(a: vec3u, b: vec3u) -> vec3u {
  return select(select(a, b, precedes(b, a)), vec3u(add_wide(a.xy, b.xy), 0u), params.adds != 0u);
}

// Any element. A NaN gets the least key, so it wins.
fn record_of(byte: u32, index: u32) -> vec3u {
  let at = byte >> 2u;
  let words = vec2u(x[at], x[at + u32(params.bytes > 4u)]);
  if params.bytes == RECORD_BYTES {
    return vec3u(words, x[at + 2u]);
  }
  var item = widened(words, byte, params.bytes, params.kind);
  var key = key_of(item, params.kind) ^ vec2u(params.flip);
  if params.counts_as == TRUTH {
    item = vec2u(u32(((item.x << (u32(params.kind == FLOATING) & 31u)) | item.y) != 0u), 0u);
    key = key_of(item, UNSIGNED) ^ vec2u(params.flip);
  } else if params.kind == FLOATING {
    key.x = float_key(item.x);
  }
  return vec3u(select(key, item, params.adds != 0u), index);
}

fn float_key(word: u32) -> u32 {
  let counted = select(f_plus_zero(word), word, params.counts_as == SIGNED_ZEROS);
  return select(f_rank(counted) ^ params.flip, 0u, f_is_nan(word));
}

fn value_of(record: vec3u) -> vec2u {
  let key = record.xy ^ vec2u(params.flip);
  if params.counts_as == SIGNED_ZEROS {
    return vec2u(select(select(~key.x, key.x ^ F_SIGN, key.x >= F_SIGN), F_NAN, record.x == 0u));
  }
  return select(vec2u(key.x, key.y ^ F_SIGN), record.xy, params.adds != 0u);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let member = thread % params.team;
  let job = group.x * (THREADS / params.team) + thread / params.team;
  let rest = job / params.extents.z;
  let place = vec3u(rest / params.extents.y, rest % params.extents.y, job % params.extents.z);
  let employed = place.x < params.extents.x;
  let items = select(0u, min(params.span, params.left - place.y * params.span), employed);
  let start = params.x_byte + dot(place, params.x_strides.xyz);
  let first = params.first + place.y * params.span;

  var record = vec3u(select(ALL_ONES, 0u, params.adds != 0u));
  var item = member;
  if (params.kind == FLOATING) & (params.bytes == 4u) & (params.counts_as != TRUTH) {
    // Floats are the usual case, and are fetched eight at a time.
    for (; item + 7u * params.team < items; item += 8u * params.team) {
      record.y = F_SIGN ^ params.flip;
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        let one = item + i * params.team;
        let key = float_key(x[(start + one * params.step) >> 2u]);
        record.z = select(record.z, first + one, key < record.x);
        record.x = min(record.x, key);
      }
    }
  }
  for (; item < items; item += params.team) {
    record = joined(record, record_of(start + item * params.step, first + item));
  }
  for (var apart = params.team >> 1u; apart > 0u; apart >>= 1u) {
    if (member >= apart) & (member < 2u * apart) {
      records[thread] = record;
    }
    workgroupBarrier();
    if member < apart {
      record = joined(record, records[thread + apart]);
    }
  }
  if (member != 0u) | !employed {
    return;
  }
  if params.writes != RECORD {
    record = vec3u(select(value_of(record), vec2u(record.z, 0u), params.writes == INDEX), 0u);
  }
  let to = params.out_at + dot(place, params.out_strides.xyz);
  for (var word = 0u; word < params.out_words; word++) {
    out[to + word] = record[word];
  }
}
