// Joins the 64 lanes as a butterfly, on subgroups that are 32 wide and in index order.

fn join_lanes(mine: u32, thread: u32) -> u32 {
  var sum = mine;
  // @unroll
  for (var round = 0u; round < 5u; round++) {
    sum = f_add(sum, subgroupShuffleXor(sum, 16u >> round));
  }
  terms[thread] = sum;
  workgroupBarrier();
  let total = f_add(terms[0], terms[32]);
  workgroupBarrier();
  return total;
}
