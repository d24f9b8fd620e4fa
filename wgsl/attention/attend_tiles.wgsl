// Attention for many queries, on an adapter that fuses. A workgroup takes 64 queries of one head
// against a block at a time, as two tiled products. An invocation has four queries, first by eight
// keys and then by eight columns. Vectors of four run over those queries.
//
// It marks the rows that it doubts, for `attend_rows.wgsl` to do again:
// - all, if the adapter does not fuse, or q, k or v has a value that `attend_range.wgsl` refuses.
//   Other scores are below 2^102, as the caller allows no scale above 2^10;
// - one whose mask adds NaN, or 2^100 or more. Other scores and their differences are finite, and a
//   subnormal can move only those below 2^-100, which show in no weight and in no reported top;
// - one in which a sum that is not zero may fade to below 2^-102. Other sums stay multiples of
//   2^-126, so none is subnormal.

// @include "attend_inputs.wgsl"
// @include "attend_range.wgsl"
// @include "float/pairs.wgsl"

@group(0) @binding(7) var<storage, read_write> aside: array<u32>;

const TILE = 64u;
const SLAB = 32u;

// A slab is 32 steps of a product, in eight parts. A step has 16 quads of each factor, and quad n is
// at n ^ part, so that those who fill a slab along its steps write to different banks.
var<workgroup> lefts: array<array<array<vec4u, 16>, 4>, 8>;
var<workgroup> rights: array<array<array<vec4u, 8>, 8>, 8>;

alias Cells = array<vec4u, 8>;

var<private> cells: Cells;
var<private> doubted: vec4<bool>;

fn four(first: u32, apart: u32) -> vec4u {
  return first + apart * vec4u(0u, 1u, 2u, 3u);
}

fn higher(a: vec4u, b: vec4u) -> vec4u {
  return bitcast<vec4u>(max(bitcast<vec4f>(a), bitcast<vec4f>(b)));
}

// Takes the slabs' first steps into the cells. Those up to the end of a part must add nothing.
fn multiply(mine: vec2u, steps: u32) {
  workgroupBarrier();
  for (var part = 0u; 4u * part < min(steps, SLAB); part++) {
    // @unroll
    for (var step = 0u; step < 4u; step++) {
      let left = lefts[part][step][mine.x ^ part];
      // @unroll
      for (var half = 0u; half < 2u; half++) {
        let right = rights[part][2u * step + half][mine.y ^ part];
        // @unroll
        for (var i = 0u; i < 4u; i++) {
          cells[4u * half + i] = hardware_fma4(left, vec4u(right[i]), cells[4u * half + i]);
        }
      }
    }
  }
}

// Leaves the dot products in the cells. `keys` are the first and the last that may be read.
fn dot_products(at: vec4u, queries: vec2u, block: u32, keys: vec2u, mine: vec2u, thread: u32) {
  let part = thread % 8u;
  let step = (thread / 8u) % 4u;
  // An invocation with no query has only to carry.
  let busy = queries.x + 4u * mine.x <= queries.y;
  cells = Cells();
  for (var first = 0u; first < params.width; first += SLAB) {
    let column = first + 4u * part + step;
    let places = at + min(column, params.width - 1u) * params.column_steps;
    var carried = Cells();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let lines = four(4u * (thread / 32u) + 16u * i, 1u);
      let a = places.x + min(queries.x + lines, vec4u(queries.y)) * params.q_strides.w;
      let b = places.y + min(max(block + lines, vec4u(keys.x)), vec4u(keys.y)) * params.key_steps.y;
      carried[i] = vec4u(q[a.x], q[a.y], q[a.z], q[a.w]);
      carried[4u + i] = vec4u(k[b.x], k[b.y], k[b.z], k[b.w]);
    }
    workgroupBarrier();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let quad = (thread / 32u + 4u * i) ^ part;
      lefts[part][step][quad] = select(vec4u(), admit4(carried[i]), column < params.width);
      rights[part][2u * step + i / 2u][quad % 8u] = admit4(carried[4u + i]);
    }
    multiply(mine, select(0u, params.width - first, busy));
  }
}

// Leaves the weighted sums of 64 columns in the cells.
fn weighted_sums(
  weights: Cells, at: u32, first: u32, block: u32, keys: vec2u, mine: vec2u, thread: u32, busy: bool,
) {
  let columns = min(four(first + thread % 16u, 16u), vec4u(params.columns - 1u));
  let places = at + columns * params.column_steps.z;
  cells = Cells();
  for (var start = block; start <= min(keys.y, block + SLAB); start += SLAB) {
    var carried = array<vec4u, 4>();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let key = min(max(start + 4u * (thread / 16u) + i, keys.x), keys.y);
      let a = places + key * params.key_steps.z;
      carried[i] = vec4u(v[a.x], v[a.y], v[a.z], v[a.w]);
    }
    workgroupBarrier();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      lefts[mine.y][i][mine.x ^ mine.y] = select(weights[4u + i], weights[i], start == block);
      rights[thread / 16u][2u * i + (thread / 8u) % 2u][(thread ^ (thread / 16u)) % 8u] = admit4(carried[i]);
    }
    multiply(mine, select(0u, keys.y + 1u - start, busy));
  }
}

// The greatest of a quad from each invocation that has the same queries.
fn peak_of(own: vec4u, mine: vec2u) -> vec4u {
  workgroupBarrier();
  lefts[mine.y][0][mine.x ^ mine.y] = own;
  workgroupBarrier();
  var peak = own;
  // @unroll
  for (var other = 0u; other < 8u; other++) {
    peak = higher(peak, lefts[other][0][mine.x ^ other]);
  }
  return peak;
}

// The block's weights, added in pairs.
fn mass_of(weights: Cells, mine: vec2u) -> vec4u {
  // @unroll
  for (var half = 0u; half < 2u; half++) {
    let at = 4u * half;
    lefts[mine.y][1u + half][mine.x ^ mine.y] = in_pairs4(weights[at], weights[at + 1u], weights[at + 2u], weights[at + 3u]);
  }
  workgroupBarrier();
  var sums = Cells();
  // @unroll
  for (var i = 0u; i < 8u; i++) {
    let part = (2u * i) % 8u;
    let pair = array(lefts[part][1u + i / 4u][mine.x ^ part], lefts[part + 1u][1u + i / 4u][mine.x ^ (part + 1u)]);
    sums[i] = tame_add4(pair[0], pair[1]);
  }
  return tame_join4(in_pairs4(sums[0], sums[1], sums[2], sums[3]), in_pairs4(sums[4], sums[5], sums[6], sums[7]));
}

fn scaled(sums: Cells, factor: vec4u) -> Cells {
  var products = Cells();
  var least = vec4u(0xFFFFFFFFu);
  // @unroll
  for (var i = 0u; i < 8u; i++) {
    least = min(least, (sums[i] << vec4u(1u)) - 1u);
    products[i] = tame_mul4(sums[i], factor);
  }
  doubted |= (factor != vec4u()) & ((least >> vec4u(1u)) + factor < vec4u(153u << 23u));
  return products;
}

// Cell `i` of the 64 keys or columns.
fn key_of(i: u32, mine: vec2u) -> u32 {
  return 4u * mine.y + i % 4u + 32u * (i / 4u);
}

fn column_of(i: u32, mine: vec2u) -> u32 {
  return mine.y + 16u * (i % 4u) + 8u * (i / 4u);
}

fn read4(at: vec4u) -> vec4u {
  return vec4u(out[at.x], out[at.y], out[at.z], out[at.w]);
}

fn write_doubts(at: u32, queries: vec2u, mine: vec2u) {
  let own = select(vec4u(), vec4u(F_ONE), doubted);
  // A wild value is greater than a doubt.
  let doubts = peak_of(select(own, vec4u(F_TWO), met_wild()), mine);
  if mine.y == 0u {
    rights[0][mine.x / 8u][mine.x % 8u] = doubts;
  }
  workgroupBarrier();
  if mine.y < 4u {
    var doubt = rights[0][mine.x / 8u][mine.x % 8u][mine.y];
    for (var other = 0u; other < 16u; other++) {
      doubt |= rights[0][other / 8u][other % 8u].x & F_TWO;
    }
    let query = queries.x + 4u * mine.x + mine.y;
    if (query <= queries.y) & ((doubt != 0u) | (params.resumed == 0u)) {
      aside[at + query * params.aside_strides.w] = doubt;
    }
  }
}

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  // Late queries see the most keys, so they start first.
  let first_query = ((params.queries - 1u) / TILE - group.z) * TILE;
  let queries = vec2u(first_query, min(first_query + TILE, params.queries) - 1u);
  let corner = index_of(group, 0u);
  let doubts_at = params.aside_at + moved(corner, params.aside_strides);
  if !fma_is_fused() {
    if first_query + thread <= queries.y {
      aside[doubts_at + (first_query + thread) * params.aside_strides.w] = 1u;
    }
    return;
  }

  // The keys that any query sees, and those that all do. Without a list, two queries tell both.
  var reach = vec2u(params.keys, 0u);
  var plain = vec2u(0u, params.keys);
  let leap = select(max(queries.y - queries.x, 1u), 1u, params.listed != 0u);
  for (var query = queries.x; query <= queries.y; query += leap) {
    let span = span_of(index_of(group, query));
    if (span.x < span.y) | (params.listed == 0u) {
      reach = vec2u(min(reach.x, span.x), max(reach.y, span.y));
    }
    plain = vec2u(max(plain.x, span.x), min(plain.y, span.y));
  }
  // If they see none, one hidden key still takes the rows to their end.
  let keys = select(vec2u(), reach - vec2u(0u, 1u), reach.x < reach.y);

  // NVIDIA's GPUs serve a quad faster if each invocation shares it with one that is 1 or 2 away.
  let mine = vec2u(thread % 2u + 2u * (thread / 16u), (thread / 2u) % 8u);
  let own = four(first_query + 4u * mine.x, 1u);
  let real = own <= vec4u(queries.y);
  let places = places_of(corner);
  let rows = params.out_at + moved(corner, params.out_strides)
    + min(own, vec4u(queries.y)) * params.out_strides.w;
  var top = vec4u(LOWEST);
  var mass = vec4u();
  var sums = Cells();
  if params.resumed != 0u {
    top = higher(top, read4(rows + params.columns));
    mass = tame_add4(mass, read4(rows + params.columns + 1u));
    storageBarrier();
  }

  let first_block = keys.x - keys.x % BLOCK;
  for (var block = first_block; block <= keys.y; block += BLOCK) {
    let at = paged(places, corner, block);
    dot_products(at, queries, block, keys, mine, thread);
    var weights = Cells();
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      weights[i] = tame_mul4(cells[i], vec4u(params.scale));
    }
    // A hidden key has the lowest score until it has a weight, and a bit here.
    var hidden = vec4u();
    if (params.mask_size != 0u) | (block < plain.x) | (block + BLOCK > plain.y) {
      var starts = vec4u();
      var stops = vec4u();
      // @unroll
      for (var i = 0u; i < 4u; i++) {
        let span = span_of(index_of(group, min(own[i], queries.y)));
        starts[i] = span.x;
        stops[i] = span.y;
      }
      var biases = Cells();
      if params.mask_size != 0u {
        let lines = at.w + min(own, vec4u(queries.y)) * params.mask_strides.w;
        // @unroll
        for (var i = 0u; i < 8u; i++) {
          let a = lines + min(block + key_of(i, mine), keys.y) * params.key_steps.w;
          biases[i] = vec4u(bias_at(a.x), bias_at(a.y), bias_at(a.z), bias_at(a.w));
        }
      }
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        let outside = block + key_of(i, mine) - starts >= stops - starts;
        let bias = select(biases[i], vec4u(HIDDEN), outside);
        let unseen = bias == vec4u(HIDDEN);
        doubted |= (bitcast<vec4i>(bias) >= vec4i(227 << 23u)) | (bias > vec4u(HIDDEN));
        weights[i] = select(tame_add4(weights[i], bias), vec4u(LOWEST), unseen);
        hidden |= select(vec4u(), vec4u(1u << i), unseen);
      }
    }
    var peak = weights[0];
    // @unroll
    for (var i = 0u; i < 7u; i++) {
      peak = higher(peak, weights[i + 1u]);
    }
    peak = peak_of(peak, mine);
    // @unroll
    for (var i = 0u; i < 8u; i++) {
      weights[i] = weight4(tame_sub4(weights[i], peak));
    }
    // Only beside a peak that is as low can a hidden key have got a weight.
    if any(peak == vec4u(LOWEST)) {
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        weights[i] = select(weights[i], vec4u(), (hidden & vec4u(1u << i)) != vec4u());
      }
    }
    let fade = weight4(tame_sub4(top, peak));
    let rises = bitcast<vec4f>(top) < bitcast<vec4f>(peak);
    let old_fade = select(vec4u(F_ONE), fade, rises);
    let new_fade = select(fade, vec4u(F_ONE), rises);
    top = higher(top, peak);
    mass = tame_add4(tame_mul4(mass, old_fade), tame_mul4(mass_of(weights, mine), new_fade));

    // Up to 64 columns stay in registers. More wait in `out` from one block to the next.
    let wide = params.columns > TILE;
    let last = block + BLOCK > keys.y;
    for (var first = 0u; first < params.columns; first += TILE) {
      weighted_sums(weights, at.z, first, block, keys, mine, thread, real.x);
      if select(wide, params.resumed != 0u, block == first_block) {
        // @unroll
        for (var i = 0u; i < 8u; i++) {
          let column = first + column_of(i, mine);
          let saved = read4(rows + min(column, params.columns - 1u));
          sums[i] = select(vec4u(), saved, real & vec4(column < params.columns));
        }
      } else if block == first_block {
        sums = Cells();
      }
      let earlier = scaled(sums, old_fade);
      let later = scaled(cells, new_fade);
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        sums[i] = tame_add4(earlier[i], later[i]);
      }
      if last & (params.suspended == 0u) {
        var factors = mass;
        for (var i = 0u; i < 4u; i++) {
          factors = vec4u(factors.yzw, factor_of(0u, factors.x));
        }
        sums = scaled(sums, factors);
      }
      if wide | last {
        // @unroll
        for (var i = 0u; i < 8u; i++) {
          let column = first + column_of(i, mine);
          // @unroll
          for (var j = 0u; j < 4u; j++) {
            if real[j] & (column < params.columns) {
              out[rows[j] + column] = f_plus_zero(sums[i][j]);
            }
          }
        }
      }
    }
  }
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    if real[i] & (mine.y == 0u) {
      write_statistics(rows[i], top[i], mass[i]);
    }
  }
  write_doubts(doubts_at, queries, mine);
}
