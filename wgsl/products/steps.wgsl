// The steps of one part of a slab, written out. The including file defines `accumulate`.

fn take_steps(part: u32) {
  // @unroll
  for (var step = 0u; step < STEPS; step++) {
    // Back and forth over the quads, so that one of each two stays in its registers.
    // @unroll
    for (var j = 0u; j < QUADS_B; j++) {
      // @unroll
      for (var turn = 0u; turn < QUADS_A; turn++) {
        let i = turn ^ (j % 2u * (QUADS_A - 1u));
        let rows = slabs_a[part][step * QUADS_A + i][mine.x];
        let columns = slabs_b[part][step * QUADS_B + j][mine.y];
        accumulate((4u * i) * QUADS_B + j, rows.x, columns);
        accumulate((4u * i + 1u) * QUADS_B + j, rows.y, columns);
        accumulate((4u * i + 2u) * QUADS_B + j, rows.z, columns);
        accumulate((4u * i + 3u) * QUADS_B + j, rows.w, columns);
      }
    }
  }
}
