// SHA-256 of each piece of 1024 bytes in up to six sources. An invocation hashes one piece.
//
// A source's last piece is filled up with zeros. A small array alone would leave the adapter idle
// for as long as a piece takes, which is why several share a dispatch.

// @include "sha256_words.wgsl"

struct Params {
  // Each source's bytes, and its first word in its binding. One that is not used has no bytes.
  bytes_0: u32, source_0_at: u32,
  bytes_1: u32, source_1_at: u32,
  bytes_2: u32, source_2_at: u32,
  bytes_3: u32, source_3_at: u32,
  bytes_4: u32, source_4_at: u32,
  bytes_5: u32, source_5_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source_0: array<u32>;
@group(0) @binding(2) var<storage, read> source_1: array<u32>;
@group(0) @binding(3) var<storage, read> source_2: array<u32>;
@group(0) @binding(4) var<storage, read> source_3: array<u32>;
@group(0) @binding(5) var<storage, read> source_4: array<u32>;
@group(0) @binding(6) var<storage, read> source_5: array<u32>;
@group(0) @binding(7) var<storage, read_write> out: array<u32>;

// Where a piece is: its source, that one's bytes and first word, and its number there.
struct Place { source: u32, bytes: u32, at: u32, piece: u32 }

fn passed(place: Place, bytes: u32, at: u32) -> Place {
  let pieces = (place.bytes + 1023u) >> 10u;
  if place.piece < pieces {
    return place;
  }
  return Place(place.source + 1u, bytes, at, place.piece - pieces);
}

fn fetch(source: u32, at: vec4u) -> vec4u {
  var words: vec4u;
  switch source {
    case 0u: { words = vec4u(source_0[at.x], source_0[at.y], source_0[at.z], source_0[at.w]); }
    case 1u: { words = vec4u(source_1[at.x], source_1[at.y], source_1[at.z], source_1[at.w]); }
    case 2u: { words = vec4u(source_2[at.x], source_2[at.y], source_2[at.z], source_2[at.w]); }
    case 3u: { words = vec4u(source_3[at.x], source_3[at.y], source_3[at.z], source_3[at.w]); }
    case 4u: { words = vec4u(source_4[at.x], source_4[at.y], source_4[at.z], source_4[at.w]); }
    default: { words = vec4u(source_5[at.x], source_5[at.y], source_5[at.z], source_5[at.w]); }
  }
  return words;
}

// Four words of a source, with zeros in place of the bytes from `end` on.
fn up_to(place: Place, first: u32, end: u32) -> vec4u {
  let index = first + vec4u(0u, 1u, 2u, 3u);
  let words = fetch(place.source, place.at + min(index, vec4u((end - 1u) >> 2u)));
  let whole = vec4u(end >> 2u);
  let part = (1u << ((8u * end) & 31u)) - 1u;
  return select(select(vec4u(), words & vec4u(part), index == whole), words, index < whole);
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var place = Place(0u, params.bytes_0, params.source_0_at, id.x);
  place = passed(place, params.bytes_1, params.source_1_at);
  place = passed(place, params.bytes_2, params.source_2_at);
  place = passed(place, params.bytes_3, params.source_3_at);
  place = passed(place, params.bytes_4, params.source_4_at);
  place = passed(place, params.bytes_5, params.source_5_at);
  if 1024u * place.piece >= place.bytes {
    return;
  }
  let end = min(place.bytes, 1024u * (place.piece + 1u));
  var front = vec4u(START[0], START[1], START[2], START[3]);
  var back = vec4u(START[4], START[5], START[6], START[7]);
  // The last block is past the piece's end, so it is read as zeros, and takes the padding.
  for (var block = 0u; block < 17u; block++) {
    var w: array<u32, 16>;
    // @unroll
    for (var i = 0u; i < 4u; i++) {
      let words = up_to(place, 256u * place.piece + 16u * block + 4u * i, end);
      // @unroll
      for (var j = 0u; j < 4u; j++) {
        w[4u * i + j] = swap_bytes(words[j]);
      }
    }
    w[0] |= select(0u, 0x80000000u, block == 16u);
    w[15] |= select(0u, 8192u, block == 16u);
    var p = front;
    var q = back;
    for (var group = 0u; group < 4u; group++) {
      // @unroll
      for (var t = 0u; t < 16u; t++) {
        let early = select(ROUND_CONSTANTS[t], ROUND_CONSTANTS[t + 16u], group == 1u);
        let late = select(ROUND_CONSTANTS[t + 32u], ROUND_CONSTANTS[t + 48u], group == 3u);
        let first = q.w + w[t] + select(early, late, group >= 2u) + (q.z ^ (q.x & (q.y ^ q.z)))
          + (rotate(q.x, 6u) ^ rotate(q.x, 11u) ^ rotate(q.x, 25u));
        let second = (rotate(p.x, 2u) ^ rotate(p.x, 13u) ^ rotate(p.x, 22u))
          + ((p.x & p.y) | (p.z & (p.x | p.y)));
        q = vec4u(p.w + first, q.xyz);
        p = vec4u(first + second, p.xyz);
      }
      if group < 3u {
        // @unroll
        for (var t = 0u; t < 16u; t++) {
          let early = w[(t + 1u) & 15u];
          let late = w[(t + 14u) & 15u];
          w[t] += w[(t + 9u) & 15u] + (rotate(early, 7u) ^ rotate(early, 18u) ^ (early >> 3u))
            + (rotate(late, 17u) ^ rotate(late, 19u) ^ (late >> 10u));
        }
      }
    }
    front += p;
    back += q;
  }
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    out[params.out_at + 8u * id.x + i] = swap_bytes(front[i]);
    out[params.out_at + 8u * id.x + 4u + i] = swap_bytes(back[i]);
  }
}
