// What the affine formats q4 and q8 share: codes that need no widening, and an f16 scale and bias for each group.

fn codeWords(block: Block) -> array<vec4u, WORDS> {
  return block.words;
}

// Each row's scale and bias. The scale is stored as LEVELS * step, since a step alone would often underflow an f16.
fn unpackAffine(words: vec4u, block: u32) -> mat2x4f {
  return unpackHalves(words);
}

// `affine` is (step, bias).
fn packAffine(affine: vec2f, block: u32) -> u32 {
  return pack2x16float(roundFraction(affine * vec2f(f32(LEVELS), 1.0), 10u));
}
