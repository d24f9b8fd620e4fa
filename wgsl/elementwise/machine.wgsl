// Any scalar function, in integers: this kernel reads the function's steps from a buffer.
//
// Written out, each float step would be a copy of a routine of binary32.wgsl, and a driver would
// take seconds to compile one function. Here there is one copy of each, for all functions.

// @include "arithmetic/binary32.wgsl"
// @include "places.wgsl"

// A step is its operation and its result's register, a byte each, and then three arguments.
@group(0) @binding(1) var<storage, read> steps: array<vec4u>;
@group(0) @binding(2) var<storage, read> in0: array<u32>;
@group(0) @binding(3) var<storage, read> in1: array<u32>;
@group(0) @binding(4) var<storage, read> in2: array<u32>;
@group(0) @binding(5) var<storage, read> in3: array<u32>;
@group(0) @binding(6) var<storage, read_write> out0: array<u32>;

const OUT = 4u;
const INDEX = 5u;

var<private> registers: array<u32, REGISTERS>;

// An element of `size` bytes, or with 8 the word `part` of one.
fn load(array_number: u32, size: u32, part: u32, element: u32) -> u32 {
  let byte = element * size;
  let at = byte / 4u + part;
  var loaded = 0u;
  switch array_number {
    case 0u: { loaded = in0[at]; }
    case 1u: { loaded = in1[at]; }
    case 2u: { loaded = in2[at]; }
    default: { loaded = in3[at]; }
  }
  return (loaded >> ((8u * byte) & 31u)) & mask(size);
}

fn mask(size: u32) -> u32 {
  return 0xFFFFFFFFu >> ((0u - 8u * size) & 31u);
}

// A truth value is 0 or 1.
fn operate(operation: u32, a: u32, b: u32, c: u32) -> u32 {
  switch operation {
    case ADD: { return a + b; }
    case SUBTRACT: { return a - b; }
    case MULTIPLY: { return a * b; }
    case QUOTIENT: { return a / max(b, 1u); }
    case AND, BOTH: { return a & b; }
    case OR, EITHER: { return a | b; }
    case XOR: { return a ^ b; }
    case SHIFT_LEFT: { return a << (b & 31u); }
    case SHIFT_RIGHT: { return a >> (b & 31u); }
    case SHIFT_RIGHT_SIGNED: { return bitcast<u32>(bitcast<i32>(a) >> (b & 31u)); }
    case LEADING_ZEROS: { return countLeadingZeros(a); }
    case EQUAL: { return u32(a == b); }
    case LESS: { return u32(a < b); }
    case LESS_SIGNED: { return u32(bitcast<i32>(a) < bitcast<i32>(b)); }
    case NOT: { return a ^ 1u; }
    case SELECT: { return select(c, b, a != 0u); }
    case F_ADD, F_SUBTRACT: { return soft_add(a, select(b, f_negate(b), operation == F_SUBTRACT)); }
    case F_MULTIPLY: { return soft_mul(a, b); }
    case F_DIVIDE: { return soft_div(a, b); }
    case F_SQRT: { return soft_sqrt(a); }
    case F_FLOOR: { return soft_floor(a); }
    case F_TO_INT: { return bitcast<u32>(soft_to_i32(a)); }
    default: { return (a & F_SIGN) | soft_from_u32(select(a, 0u - a, a >= F_SIGN)); }
  }
}

// The one literal vector holds the result's size and the registers of its words. An invocation
// makes a word of the result: one element, or as many narrow ones as fit.
@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let size = params.literals[0].x;
  let lanes = max(4u / size, 1u);
  let first = id.x * lanes;
  if first >= params.count {
    return;
  }
  var at = places(first + vec4u(0u, 1u, 2u, 3u));
  var made = 0u;
  for (var lane = 0u; lane < min(lanes, params.count - first); lane++) {
    for (var next = 0u; next < arrayLength(&steps); next++) {
      let step = steps[next];
      let operation = step.x & 0xFFu;
      var result = step.y;
      if operation == INPUT {
        result = load(step.y, step.z, step.w, at[step.y][lane]);
      } else if operation == POSITION {
        result = at[INDEX][lane];
      } else if operation != CONSTANT {
        result = operate(operation, registers[step.y], registers[step.z], registers[step.w]);
      }
      registers[step.x >> 8u] = result;
    }
    made |= (registers[params.literals[0].y] & mask(size)) << ((8u * size * lane) & 31u);
  }
  let to = at[OUT].x * size / 4u;
  out0[to] = made;
  if size == 8u {
    out0[to + 1u] = registers[params.literals[0].z];
  }
}
