// Reads a token's new heads: its queries, then its keys, then its values. A thread takes eight values.

var<storage, read> input: array<mat2x4f>;
// The queries' gain, then the keys'.
var<storage, read> gain: array<mat2x4f>;

const FIRST_VALUE_HEAD = QUERY_HEADS + KEY_HEADS;

// The norm's factor needs the whole head's squares, so the caller sums those and applies `normFactor`.
struct HeadBlock {
  values: mat2x4f,
  squares: f32,
}

fn loadHead(token: u32, head: u32, block: u32) -> HeadBlock {
  let first = (token * INPUT_HEADS + head) * HEAD_BLOCKS;
  let raw = input[first + block];
  var own = raw;
  var partner = input[first + partnerOf(block)];
  if HAS_NORM {
    let firstGain = select(0u, HEAD_BLOCKS, head >= QUERY_HEADS);
    own = multiplyEight(own, gain[firstGain + block]);
    partner = multiplyEight(partner, gain[firstGain + partnerOf(block)]);
  }
  if HAS_ROPE {
    own = turn(own, partner, block, step.position + token);
  }
  let isValue = head >= FIRST_VALUE_HEAD;
  return HeadBlock(mat2x4f(select(own[0], raw[0], isValue), select(own[1], raw[1], isValue)), dotEight(raw, raw));
}

fn normFactor(head: u32, squares: f32) -> f32 {
  return select(1.0, inverseSqrt(squares / f32(8u * HEAD_BLOCKS) + EPSILON), HAS_NORM && head < FIRST_VALUE_HEAD);
}
