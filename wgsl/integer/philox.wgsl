// Philox with its key and counter in the uniform.

// @include "philox_rounds.wgsl"

struct Params {
  counter: vec4u,
  key: vec2u,
  count: u32,
  // 1 to give floats from 0 up to 1 in place of words.
  as_floats: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

fn philox(index: u32) -> vec4u {
  var c = philox_block(params.key, params.counter, index);
  if params.as_floats != 0u {
    let top = c >> vec4u(8u);
    let places = countLeadingZeros(top) - 8u;
    let floats = (top << (places & vec4u(31u))) + ((125u - places) << vec4u(23u));
    c = select(floats, vec4u(), top == vec4u());
  }
  return c;
}
