// The product of bytes, mod 2^32. A step of the walk takes a word of four k, so `params.depth`
// counts words, and `params.sharing` the k. If the module is ALIGNED, memory holds such words.
//
// A factor of kind 1 is unsigned, and is read as 128 less than it is. What that takes from the
// product follows from the sums of the other factor's lines.

// @include "stacks.wgsl"
// @include "walk.wgsl"
// @include "steps.wgsl"

var<private> lines_a: vec4u;
var<private> lines_b: vec4u;
var<private> origin: u32;

var<private> sums: array<vec4u, CELLS>;
var<private> line_sums_a: vec4u;
var<private> line_sums_b: vec4u;

fn open(z: u32, rows: vec4u, columns: vec4u) {
  let product = product_at(z);
  lines_a = (product.x + rows * params.strides.x) / select(1u, 4u, ALIGNED);
  lines_b = (product.y + columns * params.strides.z) / select(1u, 4u, ALIGNED);
  origin = product.z;
}

fn k_is_adjacent() -> vec2<bool> {
  return params.strides.yw == vec2u(1u);
}

fn bytes_of(words: vec4u, at: vec4u) -> vec4u {
  return (words >> ((at * 8u) & vec4u(31u))) & vec4u(0xFFu);
}

fn fetch_a(k: u32) -> vec4u {
  if ALIGNED {
    return words_of_a(lines_a + k);
  }
  var words = vec4u();
  // @unroll
  for (var byte = 0u; byte < 4u; byte++) {
    let at = lines_a + min(4u * k + byte, params.sharing - 1u) * params.strides.y;
    words |= bytes_of(words_of_a(at / 4u), at) << vec4u(8u * byte);
  }
  return words;
}

fn fetch_b(k: u32) -> vec4u {
  if ALIGNED {
    return words_of_b(lines_b + k);
  }
  var words = vec4u();
  // @unroll
  for (var byte = 0u; byte < 4u; byte++) {
    let at = lines_b + min(4u * k + byte, params.sharing - 1u) * params.strides.w;
    words |= bytes_of(words_of_b(at / 4u), at) << vec4u(8u * byte);
  }
  return words;
}

// As signed bytes, with zeros past the last k.
fn signed_bytes(words: vec4u, k: u32, kind: u32) -> vec4u {
  let spare = select(4u - min(params.sharing - 4u * k, 4u), 0u, ALIGNED);
  return (words ^ vec4u(kind * 0x80808080u)) & vec4u(0xFFFFFFFFu >> ((8u * spare) & 31u));
}

fn value_a(fetched: vec4u, k: u32) -> vec4u {
  return signed_bytes(fetched, k, params.kinds.x);
}

fn value_b(fetched: vec4u, k: u32) -> vec4u {
  return signed_bytes(fetched, k, params.kinds.y);
}

fn place(row: u32, columns: vec4u) -> vec4u {
  return origin + row * params.out_strides.x + columns * params.out_strides.y;
}

fn finish(at: u32, row: u32, column: u32, total: u32) {
  var earlier = 0u;
  if params.resumed != 0u {
    earlier = out[at];
  }
  out[at] = earlier + total;
}

fn dots(x: u32, y: vec4u) -> vec4u {
  return bitcast<vec4u>(vec4i(dot4I8Packed(x, y.x), dot4I8Packed(x, y.y), dot4I8Packed(x, y.z), dot4I8Packed(x, y.w)));
}

fn admit_a(quad: vec4u) -> vec4u {
  line_sums_a += dots(0x01010101u, quad);
  return quad;
}

fn admit_b(quad: vec4u) -> vec4u {
  line_sums_b += dots(0x01010101u, quad);
  return quad;
}

fn accumulate(cell: u32, x: u32, y: vec4u) {
  sums[cell] += dots(x, y);
}

fn multiply(part: u32) {
  take_steps(part);
}

// Each invocation has summed its lines at the k that it loads. It puts the sums at the first of them,
// and clears the others, which may still hold the last slab.
fn restore_offsets() {
  let offsets = 128u * params.kinds;
  workgroupBarrier();
  // @unroll
  for (var load = 0u; load < LOADS_A; load++) {
    put_a(0u, share_a.y + load * (DEPTH / LOADS_A), line_sums_a * select(0u, offsets.y, load == 0u));
  }
  // @unroll
  for (var load = 0u; load < LOADS_B; load++) {
    put_b(0u, share_b.y + load * (DEPTH / LOADS_B), line_sums_b * select(0u, offsets.x, load == 0u));
  }
  workgroupBarrier();
  for (var k = 0u; k < DEPTH; k++) {
    let both = select(0u, offsets.x * offsets.y * params.sharing, k == 0u);
    // @unroll
    for (var cell = 0u; cell < CELLS; cell++) {
      let row = slabs_a[k / STEPS][k % STEPS * QUADS_A + cell / (4u * QUADS_B)][mine.x][cell / QUADS_B % 4u];
      sums[cell] += row + both + slabs_b[k / STEPS][k % STEPS * QUADS_B + cell % QUADS_B][mine.y];
    }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  begin(group, thread);
  walk(0u, params.depth);
  if any(params.kinds != vec2u()) {
    restore_offsets();
  }
  // A copy for the loop to index, so that the sums stay in registers.
  var totals = sums;
  for (var cell = 0u; cell < CELLS; cell++) {
    store_cell(cell, totals[cell]);
  }
}
