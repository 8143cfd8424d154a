// Four bits a weight. Byte i of a word holds input i in its low nibble and input 4 + i in its high one.

const LOW_NIBBLE = 0x00078000u;
const HIGH_NIBBLE = 0x00780000u;
// What `signedCodes` subtracts from a code.
const CODE_OFFSET = 0.0;

fn decode(block: Block) -> Decoded {
  let affine = unpackHalves(block.affine);
  var values: Decoded;
  for (var i = 0u; i < 4u; i++) { // unroll
    let raised = raiseByte(block.words[0], i);
    values[0][i] = fma(onePlus(raised, LOW_NIBBLE) - 1.0, 16.0 * affine[0], affine[1]);
    values[1][i] = fma(onePlus(raised, HIGH_NIBBLE) - 1.0, affine[0], affine[1]);
  }
  return values;
}

// The low nibble lies four bits lower, so its input is scaled up. The ones and the bias cost one sum of
// the inputs for the whole block.
fn dotBlock(block: Block, inputs: mat2x4f) -> vec4f {
  let low = 16.0 * inputs[0];
  var sum = vec4f(-sumOf(low + inputs[1]));
  for (var i = 0u; i < 4u; i++) { // unroll
    let raised = raiseByte(block.words[0], i);
    sum = fma(onePlus(raised, LOW_NIBBLE), vec4f(low[i]), sum);
    sum = fma(onePlus(raised, HIGH_NIBBLE), vec4f(inputs[1][i]), sum);
  }
  let affine = unpackHalves(block.affine);
  return affine[0] * sum + affine[1] * sumOf(inputs[0] + inputs[1]);
}

fn signedCodes(block: Block) -> array<vec4u, 2> {
  let mask = vec4u(0x0f0f0f0fu);
  return array(block.words[0] & mask, (block.words[0] >> vec4u(4u)) & mask);
}

fn encode(values: mat2x4f, affine: vec2f) -> array<u32, WORDS> {
  return array(packBytes(nearestCodes(values[0], affine) + 16u * nearestCodes(values[1], affine)));
}
