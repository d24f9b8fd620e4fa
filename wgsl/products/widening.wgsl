// Floats of 16 bits as binary32, exactly. A factor's kind is 0 for float32, or one of these.

const BFLOAT16 = 1u;
const FLOAT16 = 2u;

// Of the upper half of each word.
fn from_float16(words: vec4u) -> vec4u {
  let size = (words >> vec4u(3u)) & vec4u(0x0FFFE000u);
  let places = max(countLeadingZeros(size), vec4u(8u)) - 8u;
  let bias = select(112u - places, vec4u(224u), size >= vec4u(0x0F800000u));
  let wide = (size << (places & vec4u(31u))) + (bias << vec4u(23u));
  return (words & vec4u(0x80000000u)) | select(wide, vec4u(), size == vec4u());
}

// The word that holds each element.
fn words_of(elements: vec4u, kind: u32) -> vec4u {
  return elements >> vec4u(min(kind, 1u) & 31u);
}

fn widened(words: vec4u, elements: vec4u, kind: u32) -> vec4u {
  var values = words;
  if kind != 0u {
    values = (words << ((~elements << vec4u(4u)) & vec4u(31u))) & vec4u(0xFFFF0000u);
    if kind == FLOAT16 {
      values = from_float16(values);
    }
  }
  return values;
}
