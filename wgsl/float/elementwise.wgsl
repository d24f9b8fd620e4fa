// One operation on each pair of values of two strided arrays. A stride of 0 broadcasts.

// @include "arithmetic/binary32.wgsl"
// @include "scalar.wgsl"

const COPY = 0u;
const ADD = 1u;
const SUBTRACT = 2u;
const MULTIPLY = 3u;
const DIVIDE = 4u;
const MAXIMUM = 5u;
const MINIMUM = 6u;
const NEGATIVE = 7u;
const SQRT = 8u;
const ROOT = 9u;
const EXP = 10u;
const SIGMOID = 11u;
const SWIGLU = 12u;

struct Params {
  // Innermost first: the strides of a, b and out, then the axis's extent.
  axes: array<vec4u, AXES>,
  rank: u32,
  count: u32,
  operation: u32,
  a_at: u32,
  b_at: u32,
  out_at: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<u32>;

fn places(index: u32) -> vec3u {
  var at = vec3u(params.a_at, params.b_at, params.out_at);
  var rest = index;
  for (var axis = 0u; axis + 1u < params.rank; axis++) {
    let outer = rest / params.axes[axis].w;
    at += (rest - outer * params.axes[axis].w) * params.axes[axis].xyz;
    rest = outer;
  }
  return at + rest * params.axes[params.rank - 1u].xyz;
}

fn apply(x: u32, y: u32) -> u32 {
  let operation = params.operation;
  switch operation {
    case ADD, SUBTRACT: { return f_add(x, select(y, f_negate(y), operation == SUBTRACT)); }
    case MULTIPLY: { return f_mul(x, y); }
    case DIVIDE: { return soft_div(x, y); }
    case MAXIMUM: { return f_maximum(x, y); }
    case MINIMUM: { return f_minimum(x, y); }
    case NEGATIVE: { return select(f_negate(x), F_NAN, f_is_nan(x)); }
    case SQRT: { return soft_sqrt(x); }
    case ROOT: { return f_mul(x, f_rsqrt(x)); }
    case EXP, SIGMOID, SWIGLU: {
      var result = f_exp(select(f_negate(x), x, operation == EXP));
      if operation != EXP {
        result = f_sigmoid(x, result);
      }
      if operation == SWIGLU {
        result = f_mul(f_mul(x, result), y);
      }
      return result;
    }
    default: { return x; }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  // All the loads go out before any arithmetic waits on one.
  let first = group.x * (THREADS * 4u) + thread;
  var x = vec4u();
  var y = vec4u();
  var to = vec4u();
  // @unroll
  for (var i = 0u; i < 4u; i++) {
    let at = places(min(first + i * THREADS, params.count - 1u));
    x[i] = a[at.x];
    y[i] = b[at.y];
    to[i] = at.z;
  }
  for (var index = first; index < min(params.count, first + 4u * THREADS); index += THREADS) {
    out[to.x] = apply(x.x, y.x);
    x = x.yzwx;
    y = y.yzwx;
    to = to.yzwx;
  }
}
