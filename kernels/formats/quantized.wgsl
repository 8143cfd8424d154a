// What the quantised formats share. A code becomes a float with no conversion, which is slow on most
// GPUs: it is moved to the top of the mantissa of 1.0, giving 1 + code / LEVELS.

// Byte `index` of each word, moved to the top eight bits of the mantissa.
fn raiseByte(words: vec4u, index: u32) -> vec4u {
  if index < 2u {
    return words << vec4u(15u - 8u * index);
  }
  return words >> vec4u(8u * index - 15u);
}

fn onePlus(raised: vec4u, mask: u32) -> vec4f {
  return bitcast<vec4f>((raised & vec4u(mask)) | vec4u(0x3f800000u));
}

fn sumOf(values: vec4f) -> f32 {
  return (values.x + values.y) + (values.z + values.w);
}

// The nearest codes for a group with this scale and bias.
fn nearestCodes(values: vec4f, affine: vec2f) -> vec4u {
  let perValue = select(0.0, f32(LEVELS) / affine.x, affine.x > 0.0);
  return vec4u(clamp(round((values - affine.y) * perValue), vec4f(0.0), vec4f(f32(LEVELS - 1u))));
}

fn packBytes(bytes: vec4u) -> u32 {
  return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}
