// SHA-256 (FIPS 180-4) of a stretch of a message. Compression is serial by definition, so one
// invocation does it, while all of them pad blocks and work out their schedules.
//
// `out` holds the number of blocks compressed so far and then the hash value, as bytes in order.

// @include "sha256_words.wgsl"

const THREADS = 32u;

struct Params {
  // The whole message's length in bits, high word first.
  bit_length: vec2u,
  blocks: u32,
  // The bytes of the message that are in this stretch, and 1 if the padding's first byte follows.
  bytes: u32,
  marked: u32,
  resumed: u32,
  suspended: u32,
  message_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> message: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

var<workgroup> schedules: array<u32, 64u * THREADS>;

fn padded(index: u32) -> u32 {
  var word = 0u;
  if 4u * index < params.bytes {
    word = message[params.message_at + index];
  }
  if index == params.bytes / 4u {
    let kept = 1u << ((8u * params.bytes) & 31u);
    word = (word & (kept - 1u)) | (params.marked * 0x80u * kept);
  }
  let from_end = 16u * params.blocks - index;
  let size = select(params.bit_length.x, params.bit_length.y, from_end == 1u);
  return select(swap_bytes(word), size, (params.suspended == 0u) & (from_end <= 2u));
}

fn schedule(block: u32, thread: u32) {
  for (var t = 0u; t < 16u; t++) {
    schedules[t * THREADS + thread] = padded(16u * block + t);
  }
  for (var at = 16u * THREADS + thread; at < 64u * THREADS; at += THREADS) {
    let early = schedules[at - 15u * THREADS];
    let late = schedules[at - 2u * THREADS];
    let mixed = (rotate(early, 7u) ^ rotate(early, 18u) ^ (early >> 3u))
      + (rotate(late, 17u) ^ rotate(late, 19u) ^ (late >> 10u));
    schedules[at] = mixed + schedules[at - 7u * THREADS] + schedules[at - 16u * THREADS];
  }
  for (var t = 0u; t < 64u; t++) {
    schedules[t * THREADS + thread] += ROUND_CONSTANTS[t];
  }
}

// The working variables a to d, and e to h.
var<private> front: vec4u;
var<private> back: vec4u;

fn compress(slot: u32) {
  var p = front;
  var q = back;
  for (var t = 0u; t < 64u; t += 8u) {
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      let choice = q.z ^ (q.x & (q.y ^ q.z));
      let majority = (p.x & p.y) | (p.z & (p.x | p.y));
      let first = q.w + schedules[(t + i) * THREADS + slot] + choice
        + (rotate(q.x, 6u) ^ rotate(q.x, 11u) ^ rotate(q.x, 25u));
      let second = (rotate(p.x, 2u) ^ rotate(p.x, 13u) ^ rotate(p.x, 22u)) + majority;
      q = vec4u(p.w + first, q.xyz);
      p = vec4u(first + second, p.xyz);
    }
  }
  front += p;
  back += q;
}

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) thread: u32) {
  var compressed = 0u;
  var hash = START;
  if (thread == 0u) & (params.resumed != 0u) {
    compressed = out[0];
    for (var i = 0u; i < 8u; i++) {
      hash[i] = swap_bytes(out[1u + i]);
    }
  }
  front = vec4u(hash[0], hash[1], hash[2], hash[3]);
  back = vec4u(hash[4], hash[5], hash[6], hash[7]);
  for (var first = 0u; first < params.blocks; first += THREADS) {
    let count = min(params.blocks - first, THREADS);
    if thread < count {
      schedule(first + thread, thread);
    }
    workgroupBarrier();
    if thread == 0u {
      for (var slot = 0u; slot < count; slot++) {
        compress(slot);
        compressed++;
      }
    }
    workgroupBarrier();
  }
  if thread == 0u {
    out[0] = compressed;
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      out[1u + i] = swap_bytes(front[i]);
      out[5u + i] = swap_bytes(back[i]);
    }
  }
}
