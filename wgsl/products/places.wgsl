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

// Where product z begins in A, B and the output.
fn product_at(z: u32) -> vec3u {
  if z == 0u {
    return vec3u(params.starts, params.out_at);
  }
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
