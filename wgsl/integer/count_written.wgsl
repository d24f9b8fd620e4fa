// Counts the items of an output that a kernel has written: those with no word still the sentinel.

const SENTINEL = 0xDEADBEEFu;

struct Params {
  items: u32,
  words_each: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> count: array<u32>;

var<workgroup> counts: array<u32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
  var mine = 0u;
  for (var item = thread; item < params.items; item += 256u) {
    var written = true;
    for (var word = 0u; word < params.words_each; word++) {
      written &= x[item * params.words_each + word] != SENTINEL;
    }
    mine += u32(written);
  }
  for (var apart = 128u; apart > 0u; apart /= 2u) {
    if (thread >= apart) & (thread < 2u * apart) {
      counts[thread] = mine;
    }
    workgroupBarrier();
    if thread < apart {
      mine += counts[thread + apart];
    }
  }
  if thread == 0u {
    count[0] = mine;
  }
}
