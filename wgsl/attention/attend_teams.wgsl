// Attention for a step of decoding, where the time goes on waiting for memory. A workgroup takes one
// row, and each of its teams of 64 takes a block: an invocation has a key, and then some columns.
// The blocks are then joined in order, with an invocation for each column. There is no mask.

// @include "attend_places.wgsl"
// @include "attend_range.wgsl"

@group(0) @binding(3) var<storage, read> q: array<vec4u>;
@group(0) @binding(4) var<storage, read> k: array<vec4u>;
@group(0) @binding(5) var<storage, read> v: array<u32>;

const TEAMS = 4u;

var<workgroup> heights: array<u32, 256>;
var<workgroup> weights: array<u32, 256>;
var<workgroup> parts: array<array<u32, 256>, TEAMS>;
// Each block's peak, as a height, and the sum of its weights.
var<workgroup> facts: array<vec2u, TEAMS>;

fn chained(sum: u32, a: u32, b: u32) -> u32 {
  return hardware_fma4(vec4u(a), vec4u(b), vec4u(sum)).x;
}

// Of the rows that begin at these quads.
fn dot_product(query: u32, key: u32) -> u32 {
  let quads = params.width / 4u;
  var sum = 0u;
  met = vec2u();
  for (var first = 0u; first < quads; first += 16u) {
    var held = array<vec4u, 16>();
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      held[i] = k[key + min(first + i, quads - 1u)];
    }
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let left = select(vec4u(), q[query + min(first + i, quads - 1u)], first + i < quads);
      // @unroll
      for (var lane = 0u; lane < 4u; lane++) {
        sum = chained(sum, admit(left[lane]), admit(held[i][lane]));
      }
    }
  }
  if !fma_is_fused() | met_wild() {
    sum = 0u;
    for (var column = 0u; column < params.width; column++) {
      sum = soft_fma(q[query + column / 4u][column % 4u], k[key + column / 4u][column % 4u], sum);
    }
  }
  return sum;
}

// `keys` are the first and the last that the row sees. Any other has no weight, and is read as the
// nearer of those two.
fn weighted_sum(at: u32, keys: vec2u, base: u32) -> u32 {
  var sum = 0u;
  met = vec2u();
  for (var first = keys.x - keys.x % 32u; first <= keys.y; first += 32u) {
    var held = array<u32, 32>();
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      held[i] = v[at + min(max(first + i, keys.x), keys.y) * params.key_steps.z];
    }
    // @unroll
    for (var i = 0u; i < 32u; i++) {
      sum = chained(sum, weights[base + (first & 32u) + i], admit(held[i]));
    }
  }
  if !fma_is_fused() | met_wild() {
    sum = 0u;
    for (var key = keys.x; key <= keys.y; key++) {
      let share = weights[base + key % BLOCK];
      if share != 0u {
        sum = soft_fma(share, v[at + key * params.key_steps.z], sum);
      }
    }
  }
  return sum;
}

fn sum_of_eight(at: u32) -> u32 {
  let even = vec4u(weights[at], weights[at + 2u], weights[at + 4u], weights[at + 6u]);
  let odd = vec4u(weights[at + 1u], weights[at + 3u], weights[at + 5u], weights[at + 7u]);
  let pairs = tame_add4(even, odd);
  return tame_add(tame_add(pairs.x, pairs.y), tame_add(pairs.z, pairs.w));
}

// A block's weights, added in pairs.
fn mass_of(base: u32) -> u32 {
  var fourths = vec4u();
  for (var at = base; at < base + BLOCK; at += 16u) {
    fourths = vec4u(fourths.yzw, tame_add(sum_of_eight(at), sum_of_eight(at + 8u)));
  }
  return tame_add(tame_add(fourths.x, fourths.y), tame_add(fourths.z, fourths.w));
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let index = index_of(group, group.z);
  let span = span_of(index);
  let stop = select(0u, span.y, span.x < span.y);
  let places = places_of(index);
  let lane = thread % BLOCK;
  let base = thread - lane;
  var top = f_height(LOWEST);
  // The column's sum, and the mass.
  var sums = vec2u();
  for (var first = span.x - span.x % BLOCK; first < stop; first += TEAMS * BLOCK) {
    let block = first + base;
    let keys = vec2u(max(block, span.x), min(block + BLOCK, stop) - 1u);
    var at = places;
    // A key that is not seen has the height 0, which is −inf.
    var height = 0u;
    if block < stop {
      at = paged(places, index, block);
      if block + lane - keys.x <= keys.y - keys.x {
        let sum = dot_product(at.x / 4u, (at.y + (block + lane) * params.key_steps.y) / 4u);
        height = f_height(f_plus_zero(f_mul(sum, params.scale)));
      }
    }
    heights[thread] = height;
    workgroupBarrier();
    var peak = f_height(LOWEST);
    if block < stop {
      // @unroll
      for (var other = 0u; other < 64u; other++) {
        peak = max(peak, heights[base + other]);
      }
      var share = 0u;
      if height != 0u {
        share = weight_under(height, peak);
      }
      weights[thread] = share;
    }
    workgroupBarrier();
    if block < stop {
      for (var column = lane; column < params.columns; column += BLOCK) {
        parts[thread / BLOCK][column] = weighted_sum(at.z + column * params.column_steps.z, keys, base);
      }
      if lane == BLOCK - 1u {
        facts[thread / BLOCK] = vec2u(peak, mass_of(base));
      }
    }
    workgroupBarrier();
    if thread < params.columns {
      for (var team = 0u; (team < TEAMS) & (first + team * BLOCK < stop); team++) {
        let other = facts[team].x;
        let part = vec2u(parts[team][thread], facts[team].y);
        let fading = select(part, sums, top < other);
        sums = select(sums, part, top < other);
        // Sums of zero have nothing to add, but for a zero's sign, which no result shows.
        if (fading.x | fading.y) != 0u {
          let fade = weight_under(min(top, other), max(top, other));
          for (var turn = 0u; turn < 2u; turn++) {
            sums = vec2u(sums.y, f_add(sums.x, faded(select(fading.x, fading.y, turn == 1u), fade)));
          }
        }
        top = max(top, other);
      }
    }
  }
  let row = params.out_at + moved(index, params.out_strides);
  if thread < params.columns {
    out[row + thread] = f_plus_zero(f_mul(sums.x, factor_of(f_of_height(top), sums.y)));
  }
  if thread == 0u {
    write_statistics(row, f_of_height(top), sums.y);
  }
}
