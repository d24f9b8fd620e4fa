// What the two halves of the sort write. A record in memory is its index, and then one or two words
// of its key. The last dispatch writes the index alone, as an int64.

// @include "items.wgsl"

fn write(place: u32, record: vec3u) {
  let to = params.out_at + place * select(params.words, 2u, params.is_last != 0u);
  out[to] = record.z;
  out[to + 1u] = select(record.x, 0u, params.is_last != 0u);
  if (params.words == 3u) & (params.is_last == 0u) {
    out[to + 2u] = record.y;
  }
}
