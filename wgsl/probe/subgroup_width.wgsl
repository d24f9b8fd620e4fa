// Each invocation reports its subgroup's width, and whose index a shuffle across half of 32 lanes
// brings it. The sizes that an adapter reports to the host cannot be relied on.

@group(0) @binding(0) var<storage, read_write> seen: array<vec2u>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_size) width: u32) {
  var partner = i;
  if width == 32u {
    partner = subgroupShuffleXor(i, 16u);
  }
  seen[i] = vec2u(width, partner ^ i);
}
