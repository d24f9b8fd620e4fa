// The blocked product of one row at a time, where tiles would be mostly empty and the time goes on reading
// B. An invocation sums one block of one column, and a workgroup has `params.sharing` columns. A is
// float32, in whole aligned quads along k. If `quads_b` is longer than one quad, so is B.

// @include "arithmetic/auto.wgsl"
// @include "stacks.wgsl"
// @include "widening.wgsl"
// @include "ranges.wgsl"
// @include "guarded_fma.wgsl"

const BLOCK = 256u;

@group(0) @binding(4) var<storage, read> quads_a: array<vec4u>;
@group(0) @binding(5) var<storage, read> quads_b: array<vec4u>;

var<workgroup> blocks: array<u32, THREADS>;
var<workgroup> range_a: array<atomic<u32>, 3>;

// The first quad of the row, and the first element of the column.
var<private> row: u32;
var<private> line: u32;

var<private> sum: u32;
var<private> seen: vec4u;

// 32 values of the column.
fn values_from(k: u32) -> array<vec4u, 8> {
  var values = array<vec4u, 8>();
  let kind = params.kinds.y;
  if arrayLength(&quads_b) == 1u {
    let first = line + (k + vec4u(0u, 1u, 2u, 3u)) * params.strides.w;
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      values[i] = words_of_b(words_of(first + 4u * i * params.strides.w, kind));
    }
    if kind != 0u {
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        values[i] = widened(values[i], first, BFLOAT16);
      }
    }
  } else if kind == 0u {
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      values[i] = quads_b[(line + k) / 4u + i];
    }
  } else {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let words = quads_b[(line + k) / 8u + i];
      values[2u * i] = widened(words.xxyy, vec4u(0u, 1u, 0u, 1u), BFLOAT16);
      values[2u * i + 1u] = widened(words.zzww, vec4u(0u, 1u, 0u, 1u), BFLOAT16);
    }
  }
  if kind == FLOAT16 {
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      values[i] = from_float16(values[i]);
    }
  }
  return values;
}

fn take_quickly(k: u32) {
  let values = values_from(k);
  // @unroll
  for (var i = 0u; i < 8u; i++) {
    seen = joined(seen, range_of_b(values[i]));
    let x = quads_a[row + k / 4u + i];
    // @unroll
    for (var lane = 0u; lane < 4u; lane++) {
      sum = hardware_fma4(vec4u(x[lane]), vec4u(values[i][lane]), vec4u(sum)).x;
    }
  }
}

fn sum_block(start: u32, stop: u32) {
  sum = 0u;
  var k = start;
  if is_tame(seen) {
    for (; k + 32u <= stop; k += 32u) {
      take_quickly(k);
    }
  }
  if !is_tame(seen) {
    sum = 0u;
    k = start;
  }
  for (; k < stop; k++) {
    let at = vec4u(line + k * params.strides.w);
    let y = widened(vec4u(b[words_of(at, params.kinds.y).x]), at, params.kinds.y).x;
    sum = guarded_fma(a[4u * row + k], y, sum);
  }
}

// The invocations of a block share the looking, and all then know what any has seen of A.
fn survey(start: u32, stop: u32, lane: u32) {
  var range = vec4u();
  for (var quad = start / 4u + lane; quad < stop / 4u; quad += params.sharing) {
    range = joined(range, range_of_a(quads_a[row + quad]));
  }
  atomicMax(&range_a[0], range.x);
  atomicMax(&range_a[1], range.z);
  atomicOr(&range_a[2], range.w);
  workgroupBarrier();
  seen = vec4u(atomicLoad(&range_a[0]), 0u, atomicLoad(&range_a[1]), atomicLoad(&range_a[2]));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let product = product_at(group.z);
  let lane = thread % params.sharing;
  let column = group.y * params.sharing + lane;
  let adds = (thread == lane) & (column < params.columns);
  let to = product.z + group.x * params.out_strides.x + column * params.out_strides.y;
  line = product.y + min(column, params.columns - 1u) * params.strides.z;
  var total = 0u;
  row = (product.x + group.x * params.strides.x) / 4u;
  if adds & (params.resumed != 0u) {
    total = out[to];
  }
  if thread < 3u {
    atomicStore(&range_a[thread], 0u);
  }
  workgroupBarrier();
  for (var first = 0u; first < params.depth; first += THREADS / params.sharing * BLOCK) {
    let start = first + thread / params.sharing * BLOCK;
    let stop = min(start + BLOCK, params.depth);
    survey(start, stop, lane);
    sum_block(start, stop);
    blocks[thread] = sum;
    workgroupBarrier();
    for (var other = select(THREADS, lane, adds); other < THREADS; other += params.sharing) {
      total = f_add(total, blocks[other]);
    }
  }
  if adds {
    out[to] = total;
  }
}
