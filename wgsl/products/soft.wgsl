// The blocked product in integers.

// @include "totals.wgsl"

fn admit_a(quad: vec4u) -> vec4u {
  return quad;
}

fn admit_b(quad: vec4u) -> vec4u {
  return quad;
}

fn multiply(part: u32) {
  var rows = slabs_a[part][0][mine.x];
  let columns = slabs_b[part][0][mine.y];
  for (var cell = 0u; cell < 4u; cell++) {
    var sum = sums[0];
    if (cell_row(cell) < params.rows) & (first.y < params.columns) {
      sum = soft_fma4(rows.x, columns, sum);
    }
    sums = turned(sums, sum);
    rows = rows.yzwx;
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  begin(group, thread);
  resume();
  let end = depth_of(group.z);
  for (var start = 0u; start < end; start += BLOCK) {
    walk(start, min(start + BLOCK, end));
    for (var cell = 0u; cell < 4u; cell++) {
      add_block(sums[0]);
    }
  }
  store();
}
