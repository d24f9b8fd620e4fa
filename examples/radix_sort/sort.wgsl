// A stable least-significant-digit radix sort of u32 keys, with no atomics.
//
// Each digit takes three passes. `count` tallies the digits in each tile of keys, `scan` turns the
// tallies into starting places, and `scatter` moves each key to its place.

const RADIX = 256u;
const TILE = RADIX;
const NO_DIGIT = RADIX;

override SHIFT: u32 = 0u;

@group(0) @binding(0) var<storage, read> keys: array<u32>;
// One word for each digit and tile, with all the tiles of a digit together.
@group(0) @binding(1) var<storage, read_write> places: array<u32>;
@group(0) @binding(2) var<storage, read_write> moved: array<u32>;

var<workgroup> digits: array<u32, TILE>;
var<workgroup> totals: array<u32, RADIX>;

fn tiles() -> u32 {
  return arrayLength(&places) / RADIX;
}

fn load_digits(tile: u32, lane: u32) {
  let at = tile * TILE + lane;
  digits[lane] = NO_DIGIT;
  if at < arrayLength(&keys) {
    digits[lane] = extractBits(keys[at], SHIFT, 8u);
  }
  workgroupBarrier();
}

// How many of the tile's first `end` keys have this digit.
fn tally(digit: u32, end: u32) -> u32 {
  var found = 0u;
  for (var k = 0u; k < end; k++) {
    found += u32(digits[k] == digit);
  }
  return found;
}

@compute @workgroup_size(TILE)
fn count(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
  load_digits(tile.x, lane);
  places[lane * tiles() + tile.x] = tally(lane, TILE);
}

@compute @workgroup_size(RADIX)
fn scan(@builtin(local_invocation_index) digit: u32) {
  let first = digit * tiles();
  var total = 0u;
  for (var tile = 0u; tile < tiles(); tile++) {
    total += places[first + tile];
  }
  totals[digit] = total;
  workgroupBarrier();

  var place = 0u;
  for (var lower = 0u; lower < digit; lower++) {
    place += totals[lower];
  }
  for (var tile = 0u; tile < tiles(); tile++) {
    let size = places[first + tile];
    places[first + tile] = place;
    place += size;
  }
}

@compute @workgroup_size(TILE)
fn scatter(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
  load_digits(tile.x, lane);
  let digit = digits[lane];
  if digit != NO_DIGIT {
    moved[places[digit * tiles() + tile.x] + tally(digit, lane)] = keys[tile.x * TILE + lane];
  }
}
