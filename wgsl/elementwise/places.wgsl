// Where an element of an elementwise kernel is in each of its PLACES arrays. A stride of 0
// broadcasts, and a negative one wraps.

struct Params {
  // Innermost first: each array's stride, in elements, and in the last word the axis's extent.
  axes: array<array<vec4u, 3>, AXES>,
  starts: array<vec4u, 3>,
  // Words that are the same for every element.
  literals: array<vec4u, LITERALS>,
  rank: u32,
  count: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

// For four elements at once, by their row-major indices.
fn places(index: vec4u) -> array<vec4u, PLACES> {
  var at: array<vec4u, PLACES>;
  // @unroll
  for (var i = 0u; i < PLACES; i++) {
    at[i] = vec4u(params.starts[i / 4u][i % 4u]);
  }
  var rest = index;
  for (var axis = 0u; axis + 1u < params.rank; axis++) {
    let outer = rest / params.axes[axis][2].w;
    let along = rest - outer * params.axes[axis][2].w;
    // @unroll
    for (var i = 0u; i < PLACES; i++) {
      at[i] += along * params.axes[axis][i / 4u][i % 4u];
    }
    rest = outer;
  }
  // The outermost axis always stands last, where its strides have a constant address.
  // @unroll
  for (var i = 0u; i < PLACES; i++) {
    at[i] += rest * params.axes[AXES - 1u][i / 4u][i % 4u];
  }
  return at;
}
