// Stacks of matrices with any strides. Places count elements, and wrap where a stride is negative.

struct Params {
  // The four axes of the stack, the quickest first, and each array's steps along them. The first
  // axis is over stretches of k, if the product is split.
  extents: vec4u,
  stack_a: vec4u,
  stack_b: vec4u,
  stack_out: vec4u,
  // The steps from one line to the next and from one k to the next: A's, then B's.
  strides: vec4u,
  out_strides: vec2u,
  kinds: vec2u,
  starts: vec2u,
  rows: u32,
  columns: u32,
  depth: u32,
  stretch: u32,
  // Whether `out` holds the sums of earlier blocks.
  resumed: u32,
  // What a kernel needs to know of how its work is shared out.
  sharing: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

// Where product z begins in A, B and the output.
fn product_at(z: u32) -> vec3u {
  let n = params.extents;
  let index = vec4u(z, z / n.x, z / (n.x * n.y), z / (n.x * n.y * n.z)) % n;
  return vec3u(
    params.starts + vec2u(dot(index, params.stack_a), dot(index, params.stack_b)),
    params.out_at + dot(index, params.stack_out),
  );
}

fn depth_of(z: u32) -> u32 {
  return min(params.depth - z % params.extents.x * params.stretch, params.stretch);
}

fn words_of_a(at: vec4u) -> vec4u {
  return vec4u(a[at.x], a[at.y], a[at.z], a[at.w]);
}

fn words_of_b(at: vec4u) -> vec4u {
  return vec4u(b[at.x], b[at.y], b[at.z], b[at.w]);
}
