// Copies words from one view to another that runs along another axis. A workgroup reads a tile by
// the source's runs and writes it by the destination's, so that both touch whole lines of memory.

struct Params {
  // As move.wgsl has them. The destination runs along the first, and the source along the second.
  axes: array<vec4u, AXES>,
  starts: vec4u,
  rank: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> destination: array<u32>;

// The spare column puts a column's words in different banks.
const PITCH = TILE + 1u;
var<workgroup> tile: array<u32, TILE * PITCH>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let extents = vec2u(params.axes[0].w, params.axes[1].w);
  let tiles = (extents + (TILE - 1u)) / TILE;
  let corner = TILE * vec2u(group.x % tiles.x, group.x / tiles.x % tiles.y);
  var at = params.starts.xy + corner.x * params.axes[0].xy + corner.y * params.axes[1].xy;
  var rest = group.x / (tiles.x * tiles.y);
  for (var axis = 2u; axis < params.rank; axis++) {
    at += rest % params.axes[axis].w * params.axes[axis].xy;
    rest /= params.axes[axis].w;
  }

  let last = extents - corner - 1u;
  let along = thread % TILE;
  // @unroll
  for (var i = 0u; i < EACH; i++) {
    let across = thread / TILE + i * (THREADS / TILE);
    tile[across * PITCH + along] =
      source[at.x + min(across, last.x) * params.axes[0].x + min(along, last.y)];
  }
  workgroupBarrier();
  // @unroll
  for (var i = 0u; i < EACH; i++) {
    let across = thread / TILE + i * (THREADS / TILE);
    if (along <= last.x) & (across <= last.y) {
      destination[at.y + across * params.axes[1].y + along] = tile[along * PITCH + across];
    }
  }
}
