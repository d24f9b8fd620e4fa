// Surveys a factor of a matrix product. A workgroup takes one band of lines, and every `slots`th
// block of 64 values along them, and leaves one record.

// @include "survey_record.wgsl"

struct Params {
  line_stride: u32,
  k_stride: u32,
  first_line: u32,
  lines: u32,
  depth: u32,
  resumed: u32,
  slots: u32,
  x_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> records: array<vec4u>;

var<workgroup> found: array<vec4u, 256>;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let band = params.first_line / BAND + group.y;
  let start = max(band * BAND, params.first_line) - params.first_line;
  let end = min((band + 1u) * BAND - params.first_line, params.lines);
  let k_is_adjacent = params.k_stride == 1u;
  let across_lines = vec2u(thread % 64u, thread / 64u);
  let mine = select(across_lines, across_lines.yx, k_is_adjacent);
  let step = select(vec2u(0u, 4u), vec2u(4u, 0u), k_is_adjacent);
  var record = vec4u();
  for (var k = group.x * 64u; k < params.depth; k += params.slots * 64u) {
    // @unroll
    for (var i = 0u; i < 16u; i++) {
      let at = min(vec2u(start, k) + mine + i * step, vec2u(end, params.depth) - 1u);
      let value = x[params.x_at + at.x * params.line_stride + at.y * params.k_stride];
      record = survey_join(record, survey_of(value));
    }
  }
  for (var apart = 128u; apart > 0u; apart /= 2u) {
    if (thread >= apart) & (thread < 2u * apart) {
      found[thread] = record;
    }
    workgroupBarrier();
    if thread < apart {
      record = survey_join(record, found[thread + apart]);
    }
  }
  if thread == 0u {
    let at = band * params.slots + group.x;
    if (params.resumed != 0u) | (band * BAND < params.first_line) {
      record = survey_join(record, records[at]);
    }
    records[at] = record;
  }
}
