// Joins the 64 lanes through workgroup memory. Invocation i holds lane i; all get the total.

fn join_lanes(mine: u32, thread: u32) -> u32 {
  var sum = mine;
  var joined = 0u;
  terms[thread] = sum;
  workgroupBarrier();
  // A tree pairs lanes 32 apart first, and a butterfly last. A chain has one lane.
  for (var round = select(0u, 6u, params.order == CHAIN); round < 6u; round++) {
    let apart = 32u >> (((round + u32(params.order == BUTTERFLY)) % 6u) & 31u);
    joined |= apart;
    if (thread < 64u) & ((thread & joined) == 0u) {
      sum = f_add(sum, terms[thread + apart]);
      terms[thread] = sum;
    }
    workgroupBarrier();
  }
  let total = terms[0];
  workgroupBarrier();
  return total;
}
