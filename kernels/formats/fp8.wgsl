// Eight-bit floats (E4M3), four inputs a word, with a float32 scale for each group.

// With all bits but the sign shifted right by one, an E4M3 reads as an f16 that is this many times smaller.
const HALF_RATIO = 256.0;

// Converts bytes 1 and 3 of each word, through f16.
fn widen(words: vec4u) -> mat2x4f {
  return unpackHalves(((words >> vec4u(1u)) & vec4u(0x3f803f80u)) | (words & vec4u(0x80008000u)));
}

fn unscaled(words: vec4u) -> mat4x4f {
  let even = widen(words << vec4u(8u));
  let odd = widen(words);
  return mat4x4f(even[0], odd[0], even[1], odd[1]);
}

fn decode(values: ptr<function, Decoded>, block: Block) {
  let scales = bitcast<vec4f>(block.affine) * HALF_RATIO;
  *values = array(unscaled(block.words[0]), unscaled(block.words[1]));
  for (var i = 0u; i < 8u; i++) { // unroll
    (*values)[i / 4u][i % 4u] *= scales;
  }
}

fn addProducts(sums: vec4f, block: Block, inputs: mat2x4f) -> vec4f {
  return addColumns(addColumns(sums, unscaled(block.words[0]), inputs[0]), unscaled(block.words[1]), inputs[1]);
}

fn addRun(sums: vec4f, block: Block, products: vec4f, inputSum: f32) -> vec4f {
  return fma(bitcast<vec4f>(block.affine) * HALF_RATIO, products, sums);
}

fn packAffine(affine: vec2f, block: u32) -> u32 {
  return bitcast<u32>(affine.x);
}

fn encode(codes: mat2x4f) -> array<u32, WORDS> {
  return array(packBytes(codes[0]), packBytes(codes[1]));
}
