// The tiles of a matrix product that the surveys of its factors send down one route. Each route is
// a dispatch, and bit r of `params.routes` is set if this one takes route r. With no bit set it
// takes every tile, and needs no survey.

const WILD = 0u;
const TAME = 1u;
const EXACT = 2u;

@group(0) @binding(4) var<storage, read> survey_a: array<vec4u>;
@group(0) @binding(5) var<storage, read> survey_b: array<vec4u>;

// @include "integer/survey_record.wgsl"

// Products that are zero, or from 2^-103 up to 2^102, are all multiples of the smallest normal
// value, so no partial sum is subnormal, and none overflows.
fn route(x: vec4u, y: vec4u) -> u32 {
  let least = vec2u(survey_least(x), survey_least(y));
  let most = vec2u(survey_most(x), survey_most(y));
  let subnormal = min(least.x, least.y) == 0u;
  let infinite = max(most.x, most.y) == 255u;
  if subnormal | infinite | (least.x + least.y < 151u) | (most.x + most.y > 354u) {
    return WILD;
  }
  return select(TAME, EXACT, survey_width(x) + survey_width(y) <= 24u);
}

// The records of the bands that a routed tile touches, as a range.
fn records(corner: u32, first: u32, count: u32) -> vec2u {
  let start = corner - corner % params.routed_tile;
  let last = min(start + params.routed_tile, count) - 1u;
  return vec2u((first + start) / BAND, (first + last) / BAND + 1u) * params.slots;
}

// The greatest exponent field in the factors of the tile that was taken.
var<private> greatest_field: u32;

fn takes_tile(corner: vec2u) -> bool {
  if params.routes == 0u {
    return true;
  }
  var x = vec4u();
  var y = vec4u();
  let rows = records(corner.x, params.first_row, params.rows);
  let columns = records(corner.y, params.first_column, params.columns);
  for (var first = 0u; first < max(rows.y - rows.x, columns.y - columns.x); first += 4u) {
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      x = survey_join(x, survey_a[min(rows.x + first + i, rows.y - 1u)]);
      y = survey_join(y, survey_b[min(columns.x + first + i, columns.y - 1u)]);
    }
  }
  greatest_field = max(survey_most(x), survey_most(y));
  return ((params.routes >> (route(x, y) & 31u)) & 1u) != 0u;
}
