// A quad's data is WORDS planes of BLOCKS words each and then, if quantised, a word for each group of
// eight blocks. That word holds each row's scale and bias as two f16.

var<storage, read> weights: array<vec4u>;

const QUANTIZED = LEVELS > 0u;
const GROUP_BLOCKS = 8u;

struct Block {
  words: array<vec4u, WORDS>,
  affine: vec4u,
}

// A block's values: a column for each of the eight inputs, a component for each row.
alias Decoded = array<mat4x4f, 2>;

fn wordIndex(quad: u32, block: u32, word: u32) -> u32 {
  return quad * QUAD_WORDS + word * BLOCKS + block;
}

fn affineIndex(quad: u32, block: u32) -> u32 {
  return quad * QUAD_WORDS + WORDS * BLOCKS + block / GROUP_BLOCKS;
}

fn loadBlock(quad: u32, block: u32) -> Block {
  var loaded: Block;
  for (var word = 0u; word < WORDS; word++) { // unroll
    loaded.words[word] = weights[wordIndex(quad, block, word)];
  }
  if QUANTIZED {
    loaded.affine = weights[affineIndex(quad, block)];
  }
  return loaded;
}

// The low halves of four words, and the high halves.
fn unpackHalves(words: vec4u) -> mat2x4f {
  return transpose(mat4x2f(
    unpack2x16float(words.x), unpack2x16float(words.y), unpack2x16float(words.z), unpack2x16float(words.w),
  ));
}
