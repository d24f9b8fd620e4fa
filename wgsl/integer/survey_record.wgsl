// What a survey knows of some floats. A record of zeros stands for none, or for zeros alone.

// Lines are surveyed in bands of this many.
const BAND = 64u;

fn survey_of(value: u32) -> vec4u {
  return vec4u(0u - (value << 1u), value << 1u, value, 0u);
}

fn survey_join(x: vec4u, y: vec4u) -> vec4u {
  return vec4u(max(x.xy, y.xy), x.z | y.z, 0u);
}

// The least exponent field of a value that is not zero.
fn survey_least(record: vec4u) -> u32 {
  return select((0u - record.x) >> 24u, 255u, record.x == 0u);
}

fn survey_most(record: vec4u) -> u32 {
  return record.y >> 24u;
}

// The bits that the longest significand needs.
fn survey_width(record: vec4u) -> u32 {
  return 24u - countTrailingZeros(record.z | 0x800000u);
}
