@id(5) override STEP: i32 = 1;

@group(0) @binding(0) var<storage, read> src: array<i32>;
@group(0) @binding(1) var<storage, read_write> dst: array<i32>;
@group(1) @binding(0) var<uniform> factor: i32;

@compute @workgroup_size(4)
fn add(@builtin(local_invocation_index) i: u32) {
  dst[i] = src[i] + STEP;
}

@compute @workgroup_size(4)
fn scale(@builtin(local_invocation_index) i: u32) {
  dst[i] *= factor;
}
