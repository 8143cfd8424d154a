// What the quantised formats share.

// The code of each word that starts at bit `first`, converted where it lies: shifting would cost an
// instruction a weight, and `unitAt` undoes its place in one multiplication a column.
fn codesAt(words: vec4u, first: u32) -> vec4f {
  return vec4f(words & vec4u((LEVELS - 1u) << first));
}

fn unitAt(first: u32) -> f32 {
  return 1.0 / (f32(LEVELS) * f32(1u << first));
}

fn decode(block: Block) -> Decoded {
  let affine = unpackHalves(block.affine);
  var values: Decoded;
  for (var i = 0u; i < 8u; i++) { // unroll
    let place = placeOf(i);
    values[i / 4u][i % 4u] = fma(codesAt(block.words[place.x], place.y) * unitAt(place.y), affine[0], affine[1]);
  }
  return values;
}

// The scale applies once to the whole sum, and the bias to the sum of the inputs.
fn dotBlock(block: Block, inputs: mat2x4f) -> vec4f {
  var sum = vec4f();
  for (var i = 0u; i < 8u; i++) { // unroll
    let place = placeOf(i);
    sum = fma(codesAt(block.words[place.x], place.y), vec4f(inputs[i / 4u][i % 4u] * unitAt(place.y)), sum);
  }
  let affine = unpackHalves(block.affine);
  return affine[0] * sum + affine[1] * dot(inputs[0] + inputs[1], vec4f(1.0));
}

// The nearest codes for a group with this scale and bias.
fn nearestCodes(values: vec4f, affine: vec2f) -> vec4u {
  let perValue = select(0.0, f32(LEVELS) / affine.x, affine.x > 0.0);
  return vec4u(clamp(round((values - affine.y) * perValue), vec4f(0.0), vec4f(f32(LEVELS - 1u))));
}

fn packBytes(bytes: vec4u) -> u32 {
  return bytes.x | (bytes.y << 8u) | (bytes.z << 16u) | (bytes.w << 24u);
}
