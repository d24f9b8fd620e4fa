// Attention for any values, a row at a time. An invocation takes a key, and then some columns.
//
// A workgroup goes through all the blocks of `rows_each` rows, or of those that `attend_tiles.wgsl`
// has doubted. With `blocks_apart` it takes one block of one row, for `attend_merge.wgsl` to join.

// @include "attend_inputs.wgsl"

// For each row, whether it is in doubt.
@group(0) @binding(7) var<storage, read> aside: array<u32>;

struct Chain {
  sum: u32,
  sure: bool,
}

var<workgroup> heights: array<u32, BLOCK>;
var<workgroup> weights: array<u32, BLOCK>;
var<workgroup> masses: array<u32, BLOCK>;

// The invocation's key's score, as a height. A key that is not seen has 0, which is −inf.
fn score(at: vec4u, keys: vec2u, thread: u32) -> u32 {
  let key = keys.x - keys.x % BLOCK + thread;
  var chain = quick_score(at, keys, thread);
  var bias = select(HIDDEN, 0u, (key >= keys.x) & (key <= keys.y));
  if (bias == 0u) & (params.mask_size != 0u) {
    bias = bias_at(at.w + key * params.key_steps.w);
  }
  if bias == HIDDEN {
    return 0u;
  }
  if !chain.sure {
    chain.sum = 0u;
    for (var column = 0u; column < params.width; column++) {
      let places = at + column * params.column_steps;
      chain.sum = soft_fma(q[places.x], k[places.y + key * params.key_steps.y], chain.sum);
    }
  }
  return f_height(f_add(f_mul(chain.sum, params.scale), bias));
}

fn weighted_sum(at: u32, keys: vec2u) -> u32 {
  var chain = quick_sum(at, keys);
  if !chain.sure {
    chain.sum = 0u;
    for (var key = keys.x; key <= keys.y; key++) {
      let share = weights[key % BLOCK];
      if share != 0u {
        chain.sum = soft_fma(share, v[at + key * params.key_steps.z], chain.sum);
      }
    }
  }
  return chain.sum;
}

fn attend(index: vec4u, span: vec2u, row: u32, thread: u32) {
  let places = places_of(index);
  var top = f_height(LOWEST);
  var mass = 0u;
  var begun = params.resumed != 0u;
  if begun {
    top = f_height(out[row + params.columns]);
    mass = out[row + params.columns + 1u];
    storageBarrier();
  }
  var first = span.x;
  while first < span.y {
    let keys = vec2u(first, min(first | (BLOCK - 1u), span.y - 1u));
    let at = paged(places, index, first - first % BLOCK);
    first = keys.y + 1u;
    let height = score(at, keys, thread);
    heights[thread] = height;
    workgroupBarrier();
    var peak = f_height(LOWEST);
    for (var other = 0u; other < BLOCK; other += 4u) {
      let pairs = max(
        vec2u(heights[other], heights[other + 1u]),
        vec2u(heights[other + 2u], heights[other + 3u]),
      );
      peak = max(peak, max(pairs.x, pairs.y));
    }
    // The key's weight, and then that of the lesser of the two tops.
    var pair = vec2u(height, peak);
    var found = vec2u();
    for (var turn = 0u; turn < 2u; turn++) {
      found = vec2u(found.y, weight_under(pair.x, pair.y));
      pair = vec2u(min(top, peak), max(top, peak));
    }
    weights[thread] = found.x;
    masses[thread] = found.x;
    workgroupBarrier();
    for (var apart = 1u; apart < BLOCK; apart *= 2u) {
      if (thread & (2u * apart - 1u)) == 0u {
        masses[thread] = f_add(masses[thread], masses[thread + apart]);
      }
      workgroupBarrier();
    }
    // The last turn is the mass's.
    let turns = (params.columns + BLOCK - 1u - thread) / BLOCK;
    for (var turn = 0u; turn <= turns; turn++) {
      let column = thread + BLOCK * turn;
      var sums = vec2u(mass, masses[0]);
      if turn < turns {
        sums = vec2u(0u, weighted_sum(at.z + column * params.column_steps.z, keys));
        if begun {
          sums.x = out[row + column];
        }
      }
      sums = select(sums, sums.yx, top < peak);
      let sum = f_add(sums.x, faded(sums.y, found.y));
      if turn < turns {
        out[row + column] = sum;
      } else {
        mass = sum;
      }
    }
    top = max(top, peak);
    begun = true;
  }
  if (params.suspended == 0u) | !begun {
    let factor = factor_of(f_of_height(top), mass);
    for (var column = thread; column < params.columns; column += BLOCK) {
      out[row + column] = f_plus_zero(f_mul(select(0u, out[row + column], begun), factor));
    }
  }
  if thread == 0u {
    write_statistics(row, f_of_height(top), mass);
  }
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let blocks = max(params.blocks_apart, 1u);
  let first = (group.z / blocks) * params.rows_each;
  let block = group.z % blocks;
  if params.only_doubted != 0u {
    // Doubts are rare, and loads that do not wait for each other show that soonest.
    var doubts = 0u;
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let query = min(first + min(i, params.rows_each - 1u), params.queries - 1u);
      doubts |= aside[params.aside_at + moved(index_of(group, query), params.aside_strides)];
    }
    if doubts == 0u {
      return;
    }
  }
  for (var query = first; query < min(first + params.rows_each, params.queries); query++) {
    let index = index_of(group, query);
    if params.only_doubted != 0u {
      if aside[params.aside_at + moved(index, params.aside_strides)] == 0u {
        continue;
      }
    }
    var span = span_of(index);
    if params.blocks_apart != 0u {
      span = vec2u(max(span.x, block * BLOCK), min(span.y, (block + 1u) * BLOCK));
      if span.x >= span.y {
        continue;
      }
    }
    let row = params.out_at + moved(index, params.out_strides) + block * params.pitch;
    attend(index, span, row, thread);
  }
}
