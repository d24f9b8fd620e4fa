// A step of the blocked product that needs to know nothing of its operands.

// @include "float/fma.wgsl"

// For any values, but for the sign of a zero. Where `fma` is fused, a normal result of normal
// operands is right. `split_fma4` needs tame ones.
fn guarded_fma(x: u32, y: u32, sum: u32) -> u32 {
  let sizes = vec3u(x, y, sum) << vec3u(1u);
  let fields = select(sizes >> vec3u(24u), vec3u(127u), sizes == vec3u());
  let least = min(min(fields.x, fields.y), fields.z);
  let vanishes = min(sizes.x, sizes.y) == 0u;
  var result = 0u;
  var right = false;
  if fma_is_fused() {
    result = hardware_fma4(vec4u(x), vec4u(y), vec4u(sum)).x;
    right = (least != 0u) & (vanishes | ((result << 1u) >= (2u << 24u)));
  } else {
    result = split_fma4(vec4u(x), vec4u(y), vec4u(sum)).x;
    right = (least >= 24u) & (fields.x + fields.y >= 174u);
  }
  if !right | (max(fields.x, fields.y) >= 182u) | (fields.z >= 253u) {
    result = soft_fma(x, y, sum);
  }
  return result;
}
