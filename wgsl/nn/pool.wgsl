// Pooling over the two axes of each plane. An invocation makes one result.

// @include "arithmetic/bits.wgsl"

const MAXIMUM = 0u;
const INDEX = 1u;
const SUM = 2u;

// The height of the first NaN. All NaNs count as this one.
const NAN_HEIGHT = 0xFF000002u;

struct Params {
  mode: u32,
  count: u32,
  // The results in this dispatch for each plane, and the steps between the whole result's.
  rows: u32,
  columns: u32,
  out_row: u32,
  out_plane: u32,
  // The steps between the input's rows and planes, and between a window's taps.
  width: u32,
  plane: u32,
  down: u32,
  across: u32,
  // Where in its plane the first word of `x` is.
  origin: u32,
  x_at: u32,
  out_at: u32,
  row_taps_at: u32,
  column_taps_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;
// For each result along an axis: its window's first place in the input, and how many it has there.
@group(0) @binding(3) var<storage, read> row_taps: array<vec2u>;
@group(0) @binding(4) var<storage, read> column_taps: array<vec2u>;

// Nine loads go out at once. A tap past the window's edge repeats the last, which does no harm.
fn highest(corner: u32, taps: vec2u) -> u32 {
  var top = 0u;
  for (var r = 0u; r < taps.x; r += 3u) {
    for (var c = 0u; c < taps.y; c += 3u) {
      let rows = min(r + vec3u(0u, 1u, 2u), vec3u(taps.x - 1u)) * params.down + corner;
      let columns = min(c + vec3u(0u, 1u, 2u), vec3u(taps.y - 1u)) * params.across;
      // @unroll
      for (var i = 0u; i < 9u; i++) {
        top = max(top, f_height(x[rows[i / 3u] + columns[i % 3u]]));
      }
    }
  }
  return min(top, NAN_HEIGHT);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= params.count {
    return;
  }
  let line = id.x / params.columns;
  let column = id.x - line * params.columns;
  let plane = line / params.rows;
  let row = line - plane * params.rows;
  let vertical = row_taps[params.row_taps_at / 2u + row];
  let horizontal = column_taps[params.column_taps_at / 2u + column];
  let place = vertical.x * params.width + horizontal.x;
  let corner = params.x_at + plane * params.plane + place - params.origin;
  let taps = vec2u(vertical.y, horizontal.y);

  var top = 0u;
  if params.mode != SUM {
    top = highest(corner, taps);
  }
  var result = select(f_of_height(top), F_NAN, top == NAN_HEIGHT);
  if params.mode != MAXIMUM {
    result = select(0xFFFFFFFFu, 0u, params.mode == SUM);
    for (var r = 0u; r < taps.x; r++) {
      var sum = 0u;
      for (var c = 0u; c <= taps.y; c++) {
        // The last pass adds the row's sum to the result, with the same copy of `f_add`.
        let is_tap = c < taps.y;
        let away = r * params.down + select(0u, c, is_tap) * params.across;
        let tap = x[corner + away];
        if params.mode == SUM {
          sum = f_add(sum, select(result, tap, is_tap));
        } else if is_tap & (f_height(tap) >= top) {
          result = min(result, place + away);
        }
      }
      result = select(result, sum, params.mode == SUM);
    }
  }
  out[params.out_at + plane * params.out_plane + row * params.out_row + column] = result;
}
