// What q4 and q8 share: codes that are used as they lie, and a word of two f16 for each group.

fn codeWords(block: Block) -> array<vec4u, WORDS> {
  return block.words;
}

// Each row's scale, which is LEVELS steps, and its bias. A step alone would often be too small for an f16.
fn unpackAffine(words: vec4u, block: u32) -> mat2x4f {
  return unpackHalves(words);
}

// From a step and a bias.
fn packAffine(affine: vec2f, block: u32) -> u32 {
  return pack2x16float(roundFraction(affine * vec2f(f32(LEVELS), 1.0), 10u));
}
