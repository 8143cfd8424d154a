// Reads a token's Q, K and V heads from the fused projection, with QK norm and RoPE. A thread takes eight values.

var<storage, read> input: array<mat2x4f>;
// The norms' gains: Q's, K's, and V's if VALUE_NORM. Each is one head long, or with WHOLE_NORM as long as all heads.
var<storage, read> gain: array<mat2x4f>;

const FIRST_VALUE_HEAD = QUERY_HEADS + KEY_HEADS;

// The norm's factor needs the whole head's squares, so the caller sums those and applies `normFactor`.
struct HeadBlock {
  values: mat2x4f,
  squares: f32,
}

fn loadHead(token: u32, head: u32, block: u32) -> HeadBlock {
  let row = token * INPUT_BLOCKS;
  let raw = input[row + head * HEAD_BLOCKS + block];
  let isValue = head >= FIRST_VALUE_HEAD;
  var own = raw;
  var partner = input[row + head * HEAD_BLOCKS + partnerOf(block)];
  var plain = raw;
  var squares = dotEight(raw, raw);
  if HAS_NORM {
    let kind = u32(head >= QUERY_HEADS) + u32(VALUE_NORM && isValue);
    let firstGain = select(kind, min(head, FIRST_VALUE_HEAD - 1u), WHOLE_NORM) * HEAD_BLOCKS;
    own = multiplyEight(own, gain[firstGain + block]);
    partner = multiplyEight(partner, gain[firstGain + partnerOf(block)]);
    if VALUE_NORM {
      plain = own;
    }
    if WHOLE_NORM {
      squares = meanOverHeads(row + kind * QUERY_HEADS * HEAD_BLOCKS + block, select(QUERY_HEADS, KEY_HEADS, kind > 0u));
    }
  }
  if HAS_ROPE {
    own = rotateBlock(own, partner, block, rowOf(token));
  }
  return HeadBlock(mat2x4f(select(own[0], plain[0], isValue), select(own[1], plain[1], isValue)), squares);
}

// One block's sum of squares, averaged over the heads.
fn meanOverHeads(first: u32, heads: u32) -> f32 {
  var squares = 0.0;
  for (var head = 0u; head < heads; head++) {
    let values = input[first + head * HEAD_BLOCKS];
    squares += dotEight(values, values);
  }
  return squares / f32(heads);
}

fn normFactor(head: u32, squares: f32) -> f32 {
  return select(1.0, inverseSqrt(fma(squares, 1.0 / f32(8u * HEAD_BLOCKS), EPSILON)), VALUE_NORM || head < FIRST_VALUE_HEAD);
}
