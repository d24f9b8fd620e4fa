// What the two attention kernels share. Both take a head's output in blocks of 64 columns, and the
// keys from `first_key` on. A query whose keys go on in a later dispatch leaves its accumulators
// in `out`, and the rest of its state in `state`.

// @include "scalar.wgsl"

const BLOCK = 64u;
const LOWEST = 0xFF7FFFFFu;

// The words of state for each query, head and block.
const TOP = 0u;
const MASS = 1u;
const DOUBT = 2u;
const STATE_WORDS = 3u;

struct Params {
  queries: u32,
  heads: u32,
  groups: u32,
  width: u32,
  scale: u32,
  // How many of each group's heads this dispatch takes.
  shared_by: u32,
  first_key: u32,
  keys: u32,
  // Where `listed` is 1, `spans` has each query's first key and number of keys. Otherwise query i
  // sees `seen + i` keys from the start.
  listed: u32,
  seen: u32,
  only_doubted: u32,
  stateful: u32,
  q_at: u32,
  k_at: u32,
  v_at: u32,
  spans_at: u32,
  out_at: u32,
  state_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> q: array<u32>;
@group(0) @binding(2) var<storage, read> k: array<u32>;
@group(0) @binding(3) var<storage, read> v: array<u32>;
@group(0) @binding(4) var<storage, read> spans: array<u32>;
@group(0) @binding(5) var<storage, read_write> out: array<u32>;
@group(0) @binding(6) var<storage, read_write> state: array<u32>;

// A query's keys among this dispatch's, and whether it has others before and after them.
struct Span {
  start: u32,
  end: u32,
  resumed: bool,
  suspended: bool,
}

fn span_of(query: u32) -> Span {
  var keys = vec2u(0u, params.seen + query);
  if params.listed != 0u {
    let at = params.spans_at + 2u * query;
    keys = vec2u(spans[at], spans[at] + spans[at + 1u]);
  }
  let last = params.first_key + params.keys;
  let inside = min(max(keys, vec2u(params.first_key)), vec2u(last)) - params.first_key;
  return Span(inside.x, inside.y, params.first_key > keys.x, keys.y > last);
}

// Where a query's head is in `q` and `out`, where its state is, and its group within a key.
struct Places {
  head: u32,
  state: u32,
  group: u32,
}

fn places(query: u32, nth_head: u32, block: u32) -> Places {
  let group = nth_head / params.shared_by;
  let first_of_group = query * params.heads + group * (params.heads / params.groups);
  let head = first_of_group + nth_head % params.shared_by;
  let blocks = (params.width + BLOCK - 1u) / BLOCK;
  let saved = params.state_at + (head * blocks + block) * STATE_WORDS;
  return Places(head * params.width, saved, group * params.width);
}

// A key's weight, and the fade of what came before. One of the two is always 1.
fn weigh(score: u32, top: u32) -> vec2u {
  let rises = f_height(score) > f_height(top);
  let less = f_exp_below(select(score, top, rises), select(top, score, rises));
  return select(vec2u(less, F_ONE), vec2u(F_ONE, less), rises);
}
