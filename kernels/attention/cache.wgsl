// The KV cache's layout and what every attention kernel knows of the mask and the scores.

var<storage, read> sinks: array<f32>;

// Query heads that share a key head.
const GROUP = QUERY_HEADS / KEY_HEADS;
// The cache is [slot][keys, values][head][block of eight values], each block an `Entry`.
const VALUE_BLOCKS = KEY_HEADS * HEAD_BLOCKS;
const SLOT_BLOCKS = 2u * VALUE_BLOCKS;
const LOG2_E = 1.4426950408889634;

// Where a head's keys start. Its values lie VALUE_BLOCKS further.
fn keyIndex(position: u32, head: u32) -> u32 {
  return position % SLOTS * SLOT_BLOCKS + head * HEAD_BLOCKS;
}

// The first position that the query at `position` sees.
fn windowStart(position: u32) -> u32 {
  return max(max(position + 1u, WINDOW) - WINDOW, spans[position].start);
}

// And the last.
fn windowEnd(position: u32) -> u32 {
  return select(position, spans[position].end - 1u, BIDIRECTIONAL);
}

// The scores of the keys at four positions from their dot products with a query, in units of log 2.
fn toScores(dots: vec4f, keys: vec4u, query: u32) -> vec4f {
  var scale = SCORE_SCALE;
  if POSITION_BETA != 0.0 {
    scale *= 1.0 + POSITION_BETA * log(f32(1u + (query - spans[query].start) / POSITION_PERIOD));
  }
  var scores = dots * (scale * LOG2_E);
  if HAS_SOFT_CAP {
    scores = SOFT_CAP * LOG2_E * clampedTanh(dots * (scale / SOFT_CAP));
  }
  // Later keys wrap around to large distances.
  let last = windowEnd(query);
  return select(vec4f(LOWEST), scores, last - keys <= vec4u(last - windowStart(query)));
}

// What a head's sink adds to the softmax's denominator, beside weights that are relative to `peak`.
fn sinkWeight(head: u32, peak: f32) -> f32 {
  return select(0.0, exp2(min(sinks[head] * LOG2_E - peak, 100.0)), HAS_SINKS);
}
