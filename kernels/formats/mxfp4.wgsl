// MXFP4: E2M1 floats, placed as in q4, with a sign and a magnitude of 0, 0.5, 1, 1.5, 2, 3, 4 or 6. Doubled,
// they are integers, so a GEMM widens each to a byte and treats it as an 8-bit code. A word of scales holds
// the BF16 scales of two groups.

// The zero point: the code of a weight of zero.
const CENTRE = 15.0;

// CENTRE plus twice the value, for the low nibble of every byte at once.
fn widen(nibbles: vec4u) -> vec4u {
  let ones = vec4u(0x01010101u);
  // Doubled magnitudes rise by one up to 4, then by two, and by four to the last.
  let excess = nibbles & (((nibbles >> vec4u(2u)) & ones) * 3u);
  let magnitudes = (nibbles & (ones * 7u)) + excess + (excess & (excess << vec4u(1u)) & (ones * 2u));
  let negative = ((nibbles >> vec4u(3u)) & ones) * 15u;
  return (magnitudes ^ negative) + (negative ^ (ones * 15u));
}

fn codeWords(block: Block) -> array<vec4u, 2> {
  return array(widen(block.words[0]), widen(block.words[0] >> vec4u(4u)));
}

fn placeOf(input: u32) -> vec2u {
  return vec2u(input / 4u, input % 4u * 8u);
}

const CODE_OFFSET = 0.0;

fn signedCodes(block: Block) -> array<vec4u, 2> {
  return codeWords(block);
}

fn scaleShift(block: u32) -> u32 {
  return 16u - block / GROUP_BLOCKS % 2u * 16u;
}

fn scalesOf(words: vec4u, block: u32) -> vec4f {
  return bitcast<vec4f>((words << vec4u(scaleShift(block))) & vec4u(0xffff0000u));
}

fn unpackAffine(words: vec4u, block: u32) -> mat2x4f {
  let scales = scalesOf(words, block);
  return mat2x4f(scales * (0.5 * f32(LEVELS)), scales * (-0.5 * CENTRE));
}

// An E2M1 reads as an f16 that is this many times smaller, once its sign is the top bit and the rest are bits 9 to 11.
const HALF_RATIO = 16384.0;

// Converts the inputs i and i + 2 at once, through f16.
fn addProducts(sums: vec4f, block: Block, inputs: mat2x4f) -> vec4f {
  var sum = sums;
  for (var i = 0u; i < 4u; i++) { // unroll
    let codes = (block.words[0] << vec4u(12u - 4u * i)) & vec4u(0xf000f000u);
    let pair = unpackHalves((codes | (codes >> vec4u(3u))) & vec4u(0x8e008e00u));
    sum = fma(pair[0], vec4f(inputs[i % 2u][i / 2u]), sum);
    sum = fma(pair[1], vec4f(inputs[i % 2u][i / 2u + 2u]), sum);
  }
  return sum;
}

fn addRun(sums: vec4f, block: Block, products: vec4f, inputSum: f32) -> vec4f {
  return fma(scalesOf(block.affine, block.index) * HALF_RATIO, products, sums);
}

fn packAffine(affine: vec2f, block: u32) -> u32 {
  return bitcast<u32>(affine.x) >> scaleShift(block);
}

fn encode(codes: mat2x4f) -> array<u32, WORDS> {
  return array(packBytes(codes[0] + 16.0 * codes[1]));
}
