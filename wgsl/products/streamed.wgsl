// The blocked product of up to ROWS rows, where B's columns are whole quads along k, as a layer's
// weights are. B is float32, or bfloat16 with two HALVES to a word. A is float32, and in such quads
// too. The time goes on reading B.
//
// A "chain" is one block of one column. A workgroup has COLUMNS columns, and takes BLOCKS blocks of
// them in a round. All its invocations load the whole round at once, with neighbours on adjacent
// words, and watch it. They then hand it on in STAGES, to one invocation for each chain and row.

// @include "arithmetic/auto.wgsl"
// @include "places.wgsl"
// @include "widening.wgsl"
// @include "watching.wgsl"
// @include "guarded_fma.wgsl"

const BLOCK = 256u;
const KIND = select(0u, BFLOAT16, HALVES == 2u);
const CHAINS = COLUMNS * BLOCKS;

// The values of k in a quad of B, and in a stage. A stage has RUN quads of a chain, and so many of A.
const EACH = 4u * HALVES;
const STAGE = RUN * EACH;
const RUN_A = RUN * HALVES;
const QUADS_A = ROWS * BLOCKS * RUN_A;

@group(0) @binding(1) var<storage, read> a: array<vec4u>;
@group(0) @binding(2) var<storage, read> b: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

// The spare quad keeps neighbours in different banks.
var<workgroup> stage_a: array<array<vec4u, RUN_A + 1u>, ROWS * BLOCKS>;
var<workgroup> stage_b: array<array<vec4u, RUN + 1u>, CHAINS>;
var<workgroup> sums: array<u32, THREADS>;

// Whether any invocation has seen an unusual value, and then the range of all that they have seen.
var<workgroup> unusual: atomic<u32>;
var<workgroup> range: array<atomic<u32>, 4>;

var<private> thread: u32;
var<private> product: vec3u;
var<private> corner: vec2u;
var<private> strays: u32;
var<private> fetched_a: array<array<vec4u, LOADS_A>, STAGES>;
var<private> fetched_b: array<array<vec4u, LOADS_B>, STAGES>;

fn row_at(row: u32) -> u32 {
  return product.x + min(corner.x + row, params.rows - 1u) * params.strides.x;
}

fn column_at(column: u32) -> u32 {
  return product.y + min(corner.y + column, params.columns - 1u) * params.strides.z;
}

fn values_of(words: vec4u, half: u32) -> vec4u {
  if HALVES == 1u {
    return words;
  }
  return widened(select(words.xxyy, words.zzww, half == 1u), vec4u(0u, 1u, 0u, 1u), KIND);
}

fn k_of_a(load: u32) -> u32 {
  let quad = thread + load * THREADS;
  return quad / RUN_A % BLOCKS * BLOCK + 4u * (quad % RUN_A);
}

// Past the depth, the last quad is loaded again.
fn quad_of_b(first: u32, stage: u32, load: u32) -> vec4u {
  let chain = thread / RUN + load * (THREADS / RUN);
  let quad = (first + chain / COLUMNS * BLOCK) / EACH + thread % RUN + stage * RUN;
  return b[column_at(chain % COLUMNS) / EACH + min(quad, params.depth / EACH - 1u)];
}

// B is usual if its exponent fields are from 88 to 151. Moved up by 40, those begin with the bits 10.
// That tests both halves of a word at once: only an unusual lower half carries into the upper.
fn screen(words: vec4u) {
  const ONES = select(0x00800000u, 0x00800080u, HALVES == 2u);
  let wrong = (words + 40u * ONES) ^ vec4u(0x80u * ONES);
  strays |= (wrong.x | wrong.y | wrong.z | wrong.w) & (0xC0u * ONES);
  if HALVES == 1u {
    bits_seen |= words.x | words.y | words.z | words.w;
  }
}

fn fetch(first: u32) {
  // @unroll
  for (var load = 0u; load < LOADS_B; load++) {
    // @unroll
    for (var stage = 0u; stage < STAGES; stage++) {
      fetched_b[stage][load] = quad_of_b(first, stage, load);
    }
  }
  // @unroll
  for (var load = 0u; load < LOADS_A; load++) {
    let line = row_at((thread + load * THREADS) / (RUN_A * BLOCKS) % ROWS) / 4u;
    let quad = (first + k_of_a(load)) / 4u;
    // @unroll
    for (var stage = 0u; stage < STAGES; stage++) {
      fetched_a[stage][load] = a[line + min(quad + stage * RUN_A, params.depth / 4u - 1u)];
    }
  }
  // @unroll
  for (var stage = 0u; stage < STAGES; stage++) {
    // @unroll
    for (var load = 0u; load < LOADS_B; load++) {
      screen(fetched_b[stage][load]);
    }
    // @unroll
    for (var load = 0u; load < LOADS_A; load++) {
      watch_a(fetched_a[stage][load]);
    }
  }
}

fn take_steps(line_a: u32, chain: u32, before: u32) -> u32 {
  var sum = vec4u(before);
  // @unroll
  for (var quad = 0u; quad < RUN; quad++) {
    // @unroll
    for (var half = 0u; half < HALVES; half++) {
      let x = stage_a[line_a][HALVES * quad + half];
      let y = values_of(stage_b[chain][quad], half);
      sum = hardware_fma4(x.yyyy, y.yyyy, hardware_fma4(x.xxxx, y.xxxx, sum));
      sum = hardware_fma4(x.wwww, y.wwww, hardware_fma4(x.zzzz, y.zzzz, sum));
    }
  }
  return sum.x;
}

// Past the depth, A is zeros.
fn sum_quickly(first: u32) -> u32 {
  var sum = 0u;
  // @unroll
  for (var stage = 0u; stage < STAGES; stage++) {
    // @unroll
    for (var load = 0u; load < LOADS_B; load++) {
      stage_b[thread / RUN + load * (THREADS / RUN)][thread % RUN] = fetched_b[stage][load];
    }
    // @unroll
    for (var load = 0u; load < LOADS_A; load++) {
      let quad = thread + load * THREADS;
      if quad < QUADS_A {
        let inside = first + k_of_a(load) + stage * STAGE < params.depth;
        stage_a[quad / RUN_A][quad % RUN_A] = select(vec4u(), fetched_a[stage][load], inside);
      }
    }
    workgroupBarrier();
    if thread < ROWS * CHAINS {
      sum = take_steps(thread / COLUMNS, thread % CHAINS, sum);
    }
    workgroupBarrier();
  }
  return sum;
}

fn sum_carefully(start: u32) -> u32 {
  var sum = 0u;
  let lines = vec2u(row_at(thread / CHAINS), column_at(thread % COLUMNS));
  for (var k = start; k < min(start + BLOCK, params.depth); k++) {
    let at = lines + k;
    let y = widened(vec4u(b[at.y / EACH][at.y / HALVES % 4u]), at.yyyy, KIND).x;
    sum = guarded_fma(a[at.x / 4u][at.x % 4u], y, sum);
  }
  return sum;
}

// If each invocation's A is tame beside any usual B, the whole workgroup's is.
fn report() {
  let usual_b = vec4u(0u, 0u - (88u << 24u), 0u, 0u);
  if (strays != 0u) | !is_tame(joined(watched(), usual_b)) {
    atomicStore(&unusual, 1u);
  }
}

fn look_closely(first: u32) {
  for (var quad = 0u; quad < STAGES * LOADS_B * HALVES; quad++) {
    watch_b(values_of(quad_of_b(first, quad / (LOADS_B * HALVES), quad / HALVES % LOADS_B), quad % HALVES));
  }
  let seen = watched();
  atomicMax(&range[0], seen.x);
  atomicMax(&range[1], seen.y);
  atomicMax(&range[2], seen.z);
  atomicOr(&range[3], seen.w);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
  thread = index;
  product = product_at(group.z);
  corner = group.xy * vec2u(ROWS, COLUMNS);
  let place = corner + vec2u(thread / CHAINS, thread % CHAINS);
  let sums_a_chain = (thread < ROWS * CHAINS) & (place.x < params.rows);
  let adds = sums_a_chain & (thread % CHAINS < COLUMNS) & (place.y < params.columns);
  let to = product.z + dot(place, params.out_strides);
  var total = 0u;
  if adds & (params.resumed != 0u) {
    total = out[to];
  }
  if thread < 4u {
    atomicStore(&unusual, 0u);
    atomicStore(&range[thread], 0u);
  }
  workgroupBarrier();
  for (var first = 0u; first < params.depth; first += BLOCKS * BLOCK) {
    fetch(first);
    report();
    var sum = sum_quickly(first);
    let doubted = atomicLoad(&unusual) != 0u;
    if doubted {
      look_closely(first);
    }
    workgroupBarrier();
    if doubted & sums_a_chain {
      if !is_tame(vec4u(atomicLoad(&range[0]), atomicLoad(&range[1]), atomicLoad(&range[2]), atomicLoad(&range[3]))) {
        sum = sum_carefully(first + thread % CHAINS / COLUMNS * BLOCK);
      }
    }
    sums[thread] = sum;
    workgroupBarrier();
    if adds {
      for (var block = 0u; block < BLOCKS; block++) {
        total = f_add(total, sums[thread + block * COLUMNS]);
      }
    }
  }
  if adds {
    out[to] = total;
  }
}
