// The KV cache's layout and what every attention kernel knows of the mask and the scores.

// [sequence][TABLE_PAGES]. A packed run has no table, and its positions lie in order. So do those in a slot of
// cross attention, of which there are CROSS_KEYS.
var<storage, read> pages: array<u32>;
var<storage, read> sinks: array<f32>;
// [2 * BIAS_REACH + 1][query head]
var<storage, read> distanceBias: array<f32>;
// For each token of the chunk that is part of an image, the image's last position. Zero for text.
var<storage, read> imageEnds: array<u32>;

// GQA: the query heads per KV head.
const GROUP = QUERY_HEADS / KEY_HEADS;
// The cache is [page][position][keys, values][head][block of eight values], each block an `Entry`.
const VALUE_BLOCKS = KEY_HEADS * HEAD_BLOCKS;
const SLOT_BLOCKS = 2u * VALUE_BLOCKS;
const LOG2_E = 1.4426950408889634;

// Where a head's keys start. Its values lie VALUE_BLOCKS further.
fn keyIndex(row: Row, position: u32, head: u32) -> u32 {
  let paged = pages[row.sequence * TABLE_PAGES + position / PAGE_TOKENS] * PAGE_TOKENS + position % PAGE_TOKENS;
  let inOrder = row.state * ((CROSS_KEYS + PAGE_TOKENS - 1u) / PAGE_TOKENS * PAGE_TOKENS) + position;
  return select(inOrder, paged, TABLE_PAGES > 0u) * SLOT_BLOCKS + head * HEAD_BLOCKS;
}

// Cross attention is causal attention from the encoder's last position.
fn maskPosition(position: u32) -> u32 {
  return select(position, max(CROSS_KEYS, 1u) - 1u, CROSS_KEYS > 0u);
}

// The first position that the query at `position` sees.
fn windowStart(position: u32) -> u32 {
  return max(max(position + 1u, WINDOW) - WINDOW, spans[position].start);
}

// The last position that the query at `position` sees.
fn windowEnd(position: u32) -> u32 {
  let causal = max(maskPosition(position), imageEnds[position - step.chunk.position]);
  return select(causal, min(spans[position].end - 1u, position + WINDOW - 1u), BIDIRECTIONAL);
}

// The scores of the keys at four positions from their dot products with a query, times log2(e) for `exp2`.
fn toScores(dots: vec4f, keys: vec4u, query: u32, head: u32) -> vec4f {
  var scale = SCORE_SCALE;
  if POSITION_BETA != 0.0 {
    scale *= 1.0 + POSITION_BETA * log(f32(1u + (query - spans[query].start) / POSITION_PERIOD));
  }
  var scores = dots * (scale * LOG2_E);
  if HAS_SOFT_CAP {
    scores = SOFT_CAP * LOG2_E * clampedTanh(dots * (scale / SOFT_CAP));
  }
  if BIAS_REACH > 0u {
    let rows = clamp(vec4i(keys) - i32(query) + i32(BIAS_REACH), vec4i(0), vec4i(2 * i32(BIAS_REACH)));
    let at = vec4u(rows) * QUERY_HEADS + head;
    scores += LOG2_E * vec4f(distanceBias[at.x], distanceBias[at.y], distanceBias[at.z], distanceBias[at.w]);
  }
  // Later keys wrap around to large distances.
  let last = windowEnd(query);
  return select(vec4f(LOWEST), scores, last - keys <= vec4u(last - windowStart(query)));
}

// What a head's sink adds to the softmax's denominator, beside weights that are relative to `peak`.
fn sinkWeight(head: u32, peak: f32) -> f32 {
  return select(0.0, exp2(min(sinks[head] * LOG2_E - peak, 100.0)), HAS_SINKS);
}
