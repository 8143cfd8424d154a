// Reads new heads from the projections, eight values a thread, with the head norm's gain and RoPE applied.
// The norm's factor needs the whole head's squares, so the caller sums those and applies it after.

var<storage, read> queries: array<mat2x4f>;
var<storage, read> keys: array<mat2x4f>;
var<storage, read> values: array<mat2x4f>;
var<storage, read> queryGain: array<mat2x4f>;
var<storage, read> keyGain: array<mat2x4f>;

struct HeadBlock {
  values: mat2x4f,
  squares: f32,
}

fn finishBlock(own: mat2x4f, partner: mat2x4f, gains: array<mat2x4f, 2>, token: u32, block: u32) -> HeadBlock {
  var pair = array(own, partner);
  if HAS_NORM {
    pair = array(multiplyEight(own, gains[0]), multiplyEight(partner, gains[1]));
  }
  if HAS_ROPE {
    pair[0] = turn(pair[0], pair[1], block, step.position + token);
  }
  return HeadBlock(pair[0], dotEight(own, own));
}

fn loadQuery(token: u32, head: u32, block: u32) -> HeadBlock {
  let first = token * QUERY_STRIDE + QUERY_START + head * HEAD_BLOCKS;
  let partner = partnerOf(block);
  let gains = array(queryGain[block], queryGain[partner]);
  return finishBlock(queries[first + block], queries[first + partner], gains, token, block);
}

fn loadKey(token: u32, head: u32, block: u32) -> HeadBlock {
  let first = token * KEY_STRIDE + KEY_START + head * HEAD_BLOCKS;
  let partner = partnerOf(block);
  let gains = array(keyGain[block], keyGain[partner]);
  return finishBlock(keys[first + block], keys[first + partner], gains, token, block);
}

fn loadValue(token: u32, head: u32, block: u32) -> mat2x4f {
  return values[token * VALUE_STRIDE + VALUE_START + head * HEAD_BLOCKS + block];
}

fn normFactor(squares: f32) -> f32 {
  return select(1.0, inverseSqrt(squares / f32(8u * HEAD_BLOCKS) + EPSILON), HAS_NORM);
}
