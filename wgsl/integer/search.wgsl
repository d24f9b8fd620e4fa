// Finds where each value belongs in its row of a table, one bit of the place at a time.

// @include "items.wgsl"

const THREADS = 256u;

struct Params {
  // There are `count` values, `each` for a row of `length` entries.
  count: u32,
  each: u32,
  length: u32,
  // An entry stands for `unit` places. Only values whose place so far is `first` are moved on.
  unit: u32,
  first: u32,
  resumes: u32,
  bytes: u32,
  kind: u32,
  passes_equals: u32,
  table_byte: u32,
  x_byte: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> table: array<u32>;
@group(0) @binding(2) var<storage, read> x: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

fn key_in(words: vec2u, byte: u32) -> vec2u {
  return key_of(widened(words, byte, params.bytes, params.kind), params.kind);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let job = group.x * THREADS + thread;
  let to = params.out_at + 2u * job;
  if job >= params.count || (params.resumes != 0u && out[to] != params.first) {
    return;
  }
  let more = params.bytes / 8u;
  let at = params.x_byte + job * params.bytes;
  let key = key_in(vec2u(x[at >> 2u], x[(at >> 2u) + more]), at);
  let start = job / params.each * params.length;
  var place = 0u;
  for (var bit = 1u << (firstLeadingBit(params.length) & 31u); bit > 0u; bit >>= 1u) {
    let byte = params.table_byte + (start + min(place + bit, params.length) - 1u) * params.bytes;
    let entry = key_in(vec2u(table[byte >> 2u], table[(byte >> 2u) + more]), byte);
    let passes = select(is_below(entry, key), !is_below(key, entry), params.passes_equals != 0u);
    place += select(0u, bit, passes & (place + bit <= params.length));
  }
  out[to] = params.first + place * params.unit;
  out[to + 1u] = 0u;
}
