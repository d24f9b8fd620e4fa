// Sorts each tile of each row with Batcher's bitonic network, and writes the first of its records.
// No two records are equal, so any way to sort them gives the stable order.

// @include "sort_records.wgsl"

const THREADS = 256u;
const TILE = 1024u;

struct Params {
  // Each of `rows` has `length` items, in tiles of `width`. A tile leaves `kept`, and a row `left`.
  rows: u32,
  length: u32,
  width: u32,
  kept: u32,
  left: u32,
  // The index of a row's first item.
  first: u32,
  bytes: u32,
  kind: u32,
  // All ones for falling order.
  flip: u32,
  reads_records: u32,
  words: u32,
  is_last: u32,
  x_byte: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

var<workgroup> lows: array<u32, TILE>;
var<workgroup> highs: array<u32, TILE>;
var<workgroup> indices: array<u32, TILE>;

fn held(slot: u32) -> vec3u {
  var record = vec3u(lows[slot], 0u, indices[slot]);
  if params.words == 3u {
    record.y = highs[slot];
  }
  return record;
}

fn hold(slot: u32, record: vec3u) {
  lows[slot] = record.x;
  indices[slot] = record.z;
  if params.words == 3u {
    highs[slot] = record.y;
  }
}

fn record_of(row: u32, index: u32) -> vec3u {
  let byte = params.x_byte + (row * params.length + index) * params.bytes;
  let at = byte >> 2u;
  if params.reads_records != 0u {
    return vec3u(x[at + 1u], x[at + params.words - 1u], x[at]);
  }
  let item = widened(vec2u(x[at], x[at + params.bytes / 8u]), byte, params.bytes, params.kind);
  var key = key_of(item, params.kind);
  // A key of one word takes its sign into that word.
  key.x ^= select(0u, F_SIGN, (params.kind == SIGNED) & (params.words == 2u));
  return vec3u(key ^ vec2u(params.flip), params.first + index);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let tiles = (params.length + params.width - 1u) / params.width;
  for (var slot = thread; slot < TILE; slot += THREADS) {
    let job = (group.x * TILE + slot) / params.width;
    let index = job % tiles * params.width + slot % params.width;
    var record = vec3u(ALL_ONES);
    if (job / tiles < params.rows) & (index < params.length) {
      record = record_of(job / tiles, index);
    }
    hold(slot, record);
  }
  for (var run = 1u; run < params.width; run *= 2u) {
    for (var apart = run; apart > 0u; apart >>= 1u) {
      workgroupBarrier();
      // @unroll
      for (var i = 0u; i < 2u; i++) {
        let pair = thread + i * THREADS;
        let lower = 2u * pair - (pair & (apart - 1u));
        let upper = lower ^ select(apart, 2u * run - 1u, apart == run);
        let a = held(lower);
        let b = held(upper);
        if precedes(b, a) {
          hold(lower, b);
          hold(upper, a);
        }
      }
    }
  }
  workgroupBarrier();
  for (var slot = thread; slot < TILE; slot += THREADS) {
    let job = (group.x * TILE + slot) / params.width;
    let rank = slot % params.width;
    let index = job % tiles * params.kept + rank;
    if (job / tiles < params.rows) & (rank < params.kept) & (index < params.left) {
      write(job / tiles * params.left + index, held(slot));
    }
  }
}
