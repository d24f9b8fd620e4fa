// What an adapter does to plain float arithmetic. Each entry point asks one question, so that no
// compiler can share an expression between two of them. The host holds the answers against IEEE 754.

@group(0) @binding(0) var<storage, read> operands: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> results: array<vec4f>;

// With z = -(x * y) as rounded, this is zero unless the product goes unrounded into the sum.
@compute @workgroup_size(64)
fn fusion(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x] = vec4f(v.x * v.y + v.z, 0.0, 0.0, 0.0);
}

// Sums whose rounding an algebraic rewrite would change.
@compute @workgroup_size(64)
fn reassociation(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x] = vec4f((v.x + v.y) - v.x, (v.z + 4096.0) - 4096.0, (v.w + 0.1) + 0.7, 0.0);
}

// The first product has a subnormal factor and a normal result; the second is the other way round.
@compute @workgroup_size(64)
fn subnormals(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x] = vec4f(v.x * v.y, v.z * v.w, 0.0, 0.0);
}

// WGSL lets a result be either neighbour of the exact one: it names no rounding mode.
@compute @workgroup_size(64)
fn rounding(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x] = vec4f(v.x + v.y, v.x * v.z, 0.0, 0.0);
}

@compute @workgroup_size(64)
fn builtins(@builtin(global_invocation_id) id: vec3u) {
  let v = operands[id.x];
  results[id.x] = vec4f(exp(v.x), sin(v.y), sqrt(v.z), v.w / v.z);
}
