// Eight bits a weight, four inputs a word.

const BYTE = 0x007f8000u;
// What `signedCodes` subtracts from a code.
const CODE_OFFSET = 128.0;

fn decode(block: Block) -> Decoded {
  let affine = unpackHalves(block.affine);
  var values: Decoded;
  for (var i = 0u; i < 8u; i++) { // unroll
    let fraction = onePlus(raiseByte(block.words[i / 4u], i % 4u), BYTE) - 1.0;
    values[i / 4u][i % 4u] = fma(fraction, affine[0], affine[1]);
  }
  return values;
}

fn dotBlock(block: Block, inputs: mat2x4f) -> vec4f {
  let inputSum = sumOf(inputs[0] + inputs[1]);
  var sum = vec4f(-inputSum);
  for (var i = 0u; i < 8u; i++) { // unroll
    sum = fma(onePlus(raiseByte(block.words[i / 4u], i % 4u), BYTE), vec4f(inputs[i / 4u][i % 4u]), sum);
  }
  let affine = unpackHalves(block.affine);
  return affine[0] * sum + affine[1] * inputSum;
}

fn signedCodes(block: Block) -> array<vec4u, 2> {
  return array(block.words[0] ^ vec4u(0x80808080u), block.words[1] ^ vec4u(0x80808080u));
}

fn encode(values: mat2x4f, affine: vec2f) -> array<u32, WORDS> {
  return array(packBytes(nearestCodes(values[0], affine)), packBytes(nearestCodes(values[1], affine)));
}
