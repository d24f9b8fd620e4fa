// One Digest's ladder of pins. Every entry point works out s = x * y + z and then s - z, which
// invite fusion and reassociation, with a different pin between the steps.

@group(0) @binding(0) var<storage, read> operands: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> results: array<vec4f>;

const WIDTH = 64u;

var<workgroup> products: array<f32, WIDTH>;
var<workgroup> sums: array<f32, WIDTH>;

@compute @workgroup_size(WIDTH)
fn unpinned(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  let sum = v.x * v.y + v.z;
  results[id.x] = vec4f(sum, sum - v.z, 0.0, 0.0);
}

// The bits are XORed with w, a zero that no compiler can know of.
@compute @workgroup_size(WIDTH)
fn in_registers(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  let zero = bitcast<u32>(v.w);
  let product = bitcast<f32>(bitcast<u32>(v.x * v.y) ^ zero);
  let sum = bitcast<f32>(bitcast<u32>(product + v.z) ^ zero);
  results[id.x] = vec4f(sum, sum - v.z, 0.0, 0.0);
}

// Each step is taken by another invocation than the last, across a barrier.
@compute @workgroup_size(WIDTH)
fn in_workgroup(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) first: u32) {
  let base = group.x * WIDTH;
  let second = (first + 1u) % WIDTH;
  let third = (first + 2u) % WIDTH;
  products[first] = operands[base + first].x * operands[base + first].y;
  workgroupBarrier();
  sums[second] = products[second] + operands[base + second].z;
  workgroupBarrier();
  results[base + third] = vec4f(sums[third], sums[third] - operands[base + third].z, 0.0, 0.0);
}

// Each step is stored to a slot of its own in a storage buffer, and loaded back.
@compute @workgroup_size(WIDTH)
fn in_storage(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x].z = v.x * v.y;
  results[id.x].x = results[id.x].z + v.z;
  results[id.x].y = results[id.x].x - v.z;
  results[id.x].w = 0.0;
}
