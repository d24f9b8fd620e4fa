// The float matrix product where one factor has only a few lines, and tiles would be mostly empty.
// A workgroup takes one line of A and eight of B. All of it multiplies, and eight invocations add.

// @include "chain.wgsl"

const LINES = 8u;
const DEPTH = 256u;
const PITCH = DEPTH + 1u;

struct Params {
  // The steps from one line to the next and from one k to the next: A's, then B's.
  strides: vec4u,
  out_strides: vec2u,
  columns: u32,
  depth: u32,
  resumed: u32,
  a_at: u32,
  b_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

var<workgroup> terms: array<u32, LINES * PITCH>;
var<workgroup> factors: array<u32, DEPTH>;

var<private> held_a: u32;
var<private> held_b: array<u32, LINES>;

// The line of B and the k, within the slab, of an invocation's ith product.
fn share(thread: u32, i: u32) -> vec2u {
  let across_lines = vec2u(thread % LINES, thread / LINES + 32u * i);
  return select(across_lines, vec2u(i, thread), params.strides.w == 1u);
}

fn fetch(group: vec2u, k: u32, thread: u32) {
  let last = vec2u(params.columns, params.depth) - 1u;
  held_a = a[params.a_at + dot(vec2u(group.x, min(k + thread, last.y)), params.strides.xy)];
  // @unroll
  for (var i = 0u; i < 8u; i++) {
    let at = min(vec2u(group.y * LINES, k) + share(thread, i), last);
    held_b[i] = b[params.b_at + dot(at, params.strides.zw)];
  }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let column = group.y * LINES + thread;
  let adds = (thread < LINES) & (column < params.columns);
  let to = params.out_at + group.x * params.out_strides.x + column * params.out_strides.y;
  var sum = 0u;
  if adds & (params.resumed != 0u) {
    sum = out[to];
  }
  if params.depth != 0u {
    fetch(group.xy, 0u, thread);
  }
  for (var k = 0u; k < params.depth; k += DEPTH) {
    factors[thread] = held_a;
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      terms[share(thread, i).x * PITCH + share(thread, i).y] = held_b[i];
    }
    workgroupBarrier();
    if k + DEPTH < params.depth {
      fetch(group.xy, k + DEPTH, thread);
    }
    for (var at = thread; at < LINES * PITCH - 1u; at += PITCH) {
      terms[at] = f_mul(factors[thread], terms[at]);
    }
    workgroupBarrier();
    if adds {
      sum = chain(sum, thread * PITCH, 1u, thread * PITCH + min(params.depth - k, DEPTH));
    }
    workgroupBarrier();
  }
  if adds {
    out[to] = sum;
  }
}
