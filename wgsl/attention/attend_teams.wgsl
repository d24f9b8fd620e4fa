// Attention for a step of decoding, where the time goes on waiting for memory. A workgroup takes one
// row, and each of its teams of 64 takes a block: an invocation has a key, and then four columns.
// The blocks are joined in order; or with `blocks_apart` a workgroup takes only four, and leaves
// them to `attend_merge.wgsl`. There is no mask, and the operands are in aligned quads.
//
// All the invocations first look over the operands together, for the guard. That brings them into
// the cache, so the chains then wait for nothing.

// @include "attend_places.wgsl"
// @include "attend_range.wgsl"
// @include "float/pairs.wgsl"

@group(0) @binding(3) var<storage, read> q: array<vec4u>;
@group(0) @binding(4) var<storage, read> k: array<vec4u>;
@group(0) @binding(5) var<storage, read> v: array<vec4u>;

const TEAMS = 4u;

var<workgroup> wild: atomic<u32>;
var<workgroup> peaks: array<atomic<u32>, TEAMS>;
var<workgroup> weights: array<u32, 256>;
// Each block's sums; and its peak, as a height, and its mass.
var<workgroup> parts: array<array<u32, 256>, TEAMS>;
var<workgroup> facts: array<vec2u, TEAMS>;

// The first and the last key of a block that a row sees.
fn keys_of(block: u32, span: vec2u) -> vec2u {
  return vec2u(max(block, span.x), min(block + BLOCK, span.y) - 1u);
}

fn look_over(at: vec4u, keys: vec2u, thread: u32) {
  let last = vec3u(params.width, params.width, params.columns) / 4u - 1u;
  let first_key = keys.x - keys.x % BLOCK + thread / 16u;
  for (var quad = thread % 16u; quad <= max(last.y, last.z); quad += 16u) {
    let starts = at.xyz + min(vec3u(quad), last);
    var held = array<vec4u, 9>();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let key = min(max(first_key + 16u * i, keys.x), keys.y);
      let places = starts.yz + key * (params.key_steps.yz / 4u);
      held[2u * i] = k[places.x];
      held[2u * i + 1u] = v[places.y];
    }
    held[8] = q[starts.x];
    // @unroll
    for (var i = 0u; i < 9u; i++) {
      admit4(held[i]);
    }
  }
}

// Of the rows that begin at these quads.
fn dot_product(query: u32, key: u32, quickly: bool) -> u32 {
  var sum = 0u;
  var column = 0u;
  for (; quickly & (column + 16u <= params.width); column += 16u) {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      sum = chained4(sum, q[query + column / 4u + i], k[key + column / 4u + i]);
    }
  }
  for (; column < params.width; column += 4u) {
    let left = q[query + column / 4u];
    let right = k[key + column / 4u];
    if quickly {
      sum = chained4(sum, left, right);
    } else {
      for (var lane = 0u; lane < 4u; lane++) {
        sum = soft_fma(left[lane], right[lane], sum);
      }
    }
  }
  return sum;
}

fn chained4(sum: u32, a: vec4u, b: vec4u) -> u32 {
  return chained(chained(chained(chained(sum, a.x, b.x), a.y, b.y), a.z, b.z), a.w, b.w);
}

// Of the four columns that begin at this quad. A key that is not seen has no weight.
fn weighted_sums(at: u32, keys: vec2u, base: u32, quickly: bool) -> vec4u {
  let step = params.key_steps.z / 4u;
  var sums = vec4u();
  if quickly {
    for (var first = keys.x - keys.x % 8u; first <= keys.y; first += 8u) {
      // @unroll
      for (var i = 0u; i < 8u; i++) {
        let values = v[at + min(max(first + i, keys.x), keys.y) * step];
        sums = hardware_fma4(vec4u(weights[base + (first & 56u) + i]), values, sums);
      }
    }
    return sums;
  }
  for (var key = keys.x; key <= keys.y; key++) {
    let share = weights[base + key % BLOCK];
    for (var lane = 0u; (lane < 4u) & (share != 0u); lane++) {
      sums = vec4u(sums.yzw, soft_fma(share, v[at + key * step][lane], sums.x));
    }
  }
  return sums;
}

// A block's weights, added in pairs.
fn mass_of(base: u32) -> u32 {
  var fourths = vec4u();
  for (var at = base; at < base + BLOCK; at += 16u) {
    var each = array<vec4u, 4>();
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      each[i] = vec4u(weights[at + i], weights[at + 4u + i], weights[at + 8u + i], weights[at + 12u + i]);
    }
    fourths = vec4u(fourths.yzw, in_pairs(in_pairs4(each[0], each[1], each[2], each[3])));
  }
  return in_pairs(fourths);
}

// Leaves the parts and the facts of up to four blocks.
fn work_out(index: vec4u, span: vec2u, first: u32, thread: u32) {
  let places = places_of(index);
  let team = thread / BLOCK;
  let lane = thread % BLOCK;
  let block = first + team * BLOCK;
  let keys = keys_of(block, span);
  var at = places;
  for (var other = first; other < min(first + TEAMS * BLOCK, span.y); other += BLOCK) {
    // In quads. A page's place may be below zero until a key is added to it.
    let found = bitcast<vec4u>(bitcast<vec4i>(paged(places, index, other)) >> vec4u(2u));
    look_over(found, keys_of(other, span), thread);
    at = select(at, found, other == block);
  }
  if !fma_is_fused() | met_wild() {
    atomicStore(&wild, 1u);
  }
  if lane == 0u {
    atomicStore(&peaks[team], f_height(LOWEST));
  }
  workgroupBarrier();
  let quickly = atomicLoad(&wild) == 0u;
  let seen = (block + lane >= span.x) & (block + lane < span.y);
  var height = 0u;
  if seen {
    let key = at.y + (block + lane) * (params.key_steps.y / 4u);
    height = f_height(f_plus_zero(f_mul(dot_product(at.x, key, quickly), params.scale)));
    atomicMax(&peaks[team], height);
  }
  workgroupBarrier();
  let peak = atomicLoad(&peaks[team]);
  weights[thread] = 0u;
  if seen {
    weights[thread] = weight_under(height, peak);
  }
  workgroupBarrier();
  if (block < span.y) & (4u * lane < params.columns) {
    let sums = weighted_sums(at.z + lane, keys, thread - lane, quickly);
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      parts[team][4u * lane + i] = sums[i];
    }
  }
  if (block < span.y) & (lane == BLOCK - 1u) {
    facts[team] = vec2u(peak, mass_of(thread - lane));
  }
  workgroupBarrier();
}

// Of the sums under the greater of two tops, and those under the lesser.
fn joined(kept: vec2u, fading: vec2u, top: u32, peak: u32) -> vec2u {
  var sums = kept;
  // Sums of zero have nothing to add, but for a zero's sign, which no result shows.
  if (fading.x | fading.y) != 0u {
    let fade = weight_under(min(top, peak), max(top, peak));
    for (var turn = 0u; turn < 2u; turn++) {
      sums = vec2u(sums.y, f_add(sums.x, faded(select(fading.x, fading.y, turn == 1u), fade)));
    }
  }
  return sums;
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let shares = max((params.blocks_apart + TEAMS - 1u) / TEAMS, 1u);
  let index = index_of(group, group.z / shares);
  let row = params.out_at + moved(index, params.out_strides);
  var span = span_of(index);
  if params.blocks_apart != 0u {
    let start = group.z % shares * TEAMS * BLOCK;
    span = vec2u(max(span.x, start), min(span.y, start + TEAMS * BLOCK));
  }
  span.y = select(0u, span.y, span.x < span.y);
  if thread == 0u {
    atomicStore(&wild, 0u);
  }
  workgroupBarrier();
  var top = f_height(LOWEST);
  // The column's sum, and the mass.
  var sums = vec2u();
  for (var first = span.x - span.x % BLOCK; first < span.y; first += TEAMS * BLOCK) {
    work_out(index, span, first, thread);
    let blocks = select(0u, min((span.y - first + BLOCK - 1u) / BLOCK, TEAMS), thread < params.columns);
    for (var team = 0u; team < blocks; team++) {
      let peak = facts[team].x;
      let part = vec2u(parts[team][thread], facts[team].y);
      if params.blocks_apart != 0u {
        let own = row + (first / BLOCK + team) * params.pitch;
        out[own + thread] = part.x;
        if thread == 0u {
          write_statistics(own, f_of_height(peak), part.y);
        }
      } else {
        sums = joined(select(sums, part, top < peak), select(part, sums, top < peak), top, peak);
        top = max(top, peak);
      }
    }
  }
  if (params.blocks_apart == 0u) & (thread < params.columns) {
    out[row + thread] = f_plus_zero(f_mul(sums.x, factor_of(f_of_height(top), sums.y)));
    if thread == 0u {
      write_statistics(row, f_of_height(top), sums.y);
    }
  }
}
