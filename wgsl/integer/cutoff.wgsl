// The greatest weight of a row at which those from it up have enough in all. Each pass adds the
// weights that are still in question into 1024 bins, and keeps the bin in which the total gets there.
//
// The first pass's bins have the weights' leading six bits, so that few invocations meet in one.

// @include "wide.wgsl"

struct Params {
  width: u32,
  counted: u32,
  weights_at: u32,
  enough_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> weights: array<u32>;
@group(0) @binding(2) var<storage, read> enough: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

const THREADS = 256u;
const EACH = 32u;

// A bin's sum is kept in three parts of eleven bits a weight, so 2^21 weights need no carry.
var<workgroup> lows: array<atomic<u32>, 1024>;
var<workgroup> middles: array<atomic<u32>, 1024>;
var<workgroup> highs: array<atomic<u32>, 1024>;
var<workgroup> fours: array<vec2u, THREADS>;
var<workgroup> sixteenths: array<vec2u, 16>;
// The bin, and what it has to give. That is 0 if no bin is enough.
var<workgroup> found: vec3u;

fn is_below(a: vec2u, b: vec2u) -> bool {
  return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn bin_sum(bin: u32) -> vec2u {
  let middle = atomicLoad(&middles[bin]);
  let high = atomicLoad(&highs[bin]);
  let upper = add_wide(vec2u(middle << 11u, middle >> 21u), vec2u(high << 22u, high >> 10u));
  return add_wide(upper, vec2u(atomicLoad(&lows[bin]), 0u));
}

// The weights in question are from `least` up, by at most `span`. Without a `least`, all are.
fn gather(start: u32, least: u32, span: u32, shift: u32, thread: u32) {
  for (var first = thread; first < params.width; first += THREADS * EACH) {
    var held = array<u32, EACH>();
    var pending = false;
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      let at = first + THREADS * i;
      held[i] = select(0u, weights[start + min(at, params.width - 1u)], at < params.width);
      pending |= (held[i] != 0u) & (held[i] - least <= span);
    }
    if !pending {
      continue;
    }
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      let weight = held[i];
      if (weight != 0u) & (weight - least <= span) {
        let places = 26u - min(countLeadingZeros(weight), 26u);
        let coarse = 32u * places + (weight >> (places & 31u));
        let bin = select((weight - least) >> (shift & 31u), coarse, least == 0u);
        let term = select(weight, 1u, params.counted != 0u);
        atomicAdd(&lows[bin], term & 0x7FFu);
        if term > 0x7FFu {
          atomicAdd(&middles[bin], (term >> 11u) & 0x7FFu);
          atomicAdd(&highs[bin], term >> 22u);
        }
      }
    }
  }
}

// An invocation has four bins, and the first has the highest.
fn search(wanted: vec2u, thread: u32) {
  let top = 1023u - 4u * thread;
  let early = add_wide(bin_sum(top), bin_sum(top - 1u));
  fours[thread] = add_wide(early, add_wide(bin_sum(top - 2u), bin_sum(top - 3u)));
  workgroupBarrier();
  var above = vec2u();
  for (var other = thread - thread % 16u; other < thread; other++) {
    above = add_wide(above, fours[other]);
  }
  if thread % 16u == 15u {
    sixteenths[thread / 16u] = add_wide(above, fours[thread]);
  }
  workgroupBarrier();
  for (var other = 0u; other < thread / 16u; other++) {
    above = add_wide(above, sixteenths[other]);
  }
  for (var i = 0u; i < 4u; i++) {
    let through = add_wide(above, bin_sum(top - i));
    if is_below(above, wanted) & !is_below(through, wanted) {
      found = vec3u(top - i, sub_wide(wanted, above));
    }
    above = through;
  }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let at = params.enough_at + 2u * group.x;
  var wanted = vec2u(enough[at], enough[at + 1u]);
  var least = 0u;
  var bits = 32u;
  while (bits != 0u) & ((wanted.x | wanted.y) != 0u) {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      atomicStore(&lows[thread + THREADS * i], 0u);
      atomicStore(&middles[thread + THREADS * i], 0u);
      atomicStore(&highs[thread + THREADS * i], 0u);
    }
    if thread == 0u {
      found = vec3u();
    }
    workgroupBarrier();
    let shift = max(bits, 10u) - 10u;
    let span = 0xFFFFFFFFu >> ((32u - bits) & 31u);
    gather(params.weights_at + group.x * params.width, least, span, shift, thread);
    workgroupBarrier();
    search(wanted, thread);
    let next = workgroupUniformLoad(&found);
    wanted = next.yz;
    if least == 0u {
      bits = max(next.x / 32u, 1u) - 1u;
      least = (next.x - 32u * bits) << (bits & 31u);
    } else {
      least += next.x << (shift & 31u);
      bits = shift;
    }
  }
  if thread == 0u {
    out[params.out_at + group.x] = least;
  }
}
