// Copies elements from one view to another. With `rows`, one of the two is a table, and a third view
// gives each element's row in it.

struct Params {
  // Innermost first. The strides of the source, the destination and the index, then the extent.
  axes: array<vec4u, AXES>,
  starts: vec4u,
  // Of the source and of the destination.
  row_strides: vec2u,
  rank: u32,
  count: u32,
  // The size of an element. If several share a word, one dispatch writes only those at `shift`.
  bits: u32,
  shift: u32,
  rows: u32,
  // Whether a row that the table lacks is read as zeros. If not, nothing is written for it.
  fills: u32,
  // The rows that are bound.
  first_row: u32,
  bound_rows: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> index: array<u32>;
@group(0) @binding(3) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let element = group.x * (4u * THREADS) + thread + THREADS * vec4u(0u, 1u, 2u, 3u);
  var writes = element < vec4u(params.count);
  var rest = min(element, vec4u(params.count - 1u));
  var read = vec4u(params.starts.x);
  var written = vec4u(params.starts.y);
  var named = vec4u(params.starts.z);
  for (var axis = 0u; axis < params.rank; axis++) {
    let steps = params.axes[axis];
    var along = rest;
    if axis + 1u < params.rank {
      rest /= steps.w;
      along -= rest * steps.w;
    }
    read += along * steps.x;
    written += along * steps.y;
    named += along * steps.z;
  }

  var kept = vec4u(0xffffffffu >> ((32u - params.bits) & 31u));
  if params.rows != 0u {
    let row = vec4u(index[named.x], index[named.y], index[named.z], index[named.w]);
    let bound = row - params.first_row < vec4u(params.bound_rows);
    let within = select(vec4u(), row - params.first_row, bound);
    read += within * params.row_strides.x;
    written += within * params.row_strides.y;
    kept = select(vec4u(), kept, bound);
    writes &= bound | ((row >= vec4u(params.rows)) & vec4(params.fills != 0u));
    if !any(writes) {
      return;
    }
  }

  let words = read >> vec4u((countLeadingZeros(params.bits) - 26u) & 31u);
  let loaded = vec4u(source[words.x], source[words.y], source[words.z], source[words.w]);
  let values = (loaded >> ((read * params.bits) & vec4u(31u))) & kept;
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    if writes[i] && params.bits == 32u {
      destination[written[i]] = values[i];
    } else if writes[i] && ((written[i] * params.bits) & 31u) == params.shift {
      let at = written[i] * params.bits / 32u;
      destination[at] = insertBits(destination[at], values[i], params.shift, params.bits);
    }
  }
}
