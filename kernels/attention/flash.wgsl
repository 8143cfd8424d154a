// What the flash attention kernels share. A workgroup takes TILE_ROWS queries of one head through the keys,
// TILE_KEYS at a time, with an online softmax, so no score is written to global memory.
//
// A few queries would leave the GPU idle, so z may split the keys: every MAX_SPLITS-th tile, merged by merge.wgsl.

var<storage, read_write> output: array<vec4f>;

// The score that each row's weights are relative to. It seldom rises, so an atomic is cheaper than a reduction.
var<workgroup> rowPeaks: array<atomic<u32>, TILE_ROWS>;

// A workgroup's queries and its tiles of keys. Both ranges include their last.
struct Work {
  head: u32,
  split: u32,
  firstToken: u32,
  lastToken: u32,
  firstTile: u32,
  lastTile: u32,
}

fn startWork(group: vec3u, thread: u32) -> Work {
  if thread < TILE_ROWS {
    atomicStore(&rowPeaks[thread], toOrdered(LOWEST));
  }
  // The last queries see the most keys, so they start first.
  let firstToken = ((step.tokens - 1u) / TILE_ROWS - group.y) * TILE_ROWS;
  let lastToken = min(firstToken + TILE_ROWS, step.tokens) - 1u;
  let firstTile = windowStart(step.chunk.position + firstToken) / TILE_KEYS + group.z;
  let lastTile = windowEnd(step.chunk.position + lastToken) / TILE_KEYS;
  return Work(group.x, group.z, firstToken, lastToken, firstTile, lastTile);
}

// Rows past the last token repeat it, and are never stored.
fn tokenOf(work: Work, row: u32) -> u32 {
  return min(work.firstToken + row, work.lastToken);
}

// Where a tile's keys start. A prefetch past the last tile gets the last.
fn tileIndex(work: Work, tile: u32) -> u32 {
  return keyIndex(step.chunk, min(tile, work.lastTile) * TILE_KEYS, work.head / GROUP);
}

// The scores of a row for one quad of a tile's keys.
fn scoreQuad(work: Work, row: u32, tile: u32, quad: u32, dots: vec4f) -> vec4f {
  return toScores(dots, tile * TILE_KEYS + columnsOf(quad), step.chunk.position + tokenOf(work, row), work.head);
}

// Stores one quad of a row's weighted values. `weight` is the sum of the weights, exp2(score - peak).
fn storeResult(work: Work, row: u32, quad: u32, sum: vec4f, peak: f32, weight: f32) {
  let token = work.firstToken + row;
  let first = partialIndex(token * QUERY_HEADS + work.head, work.split);
  if token > work.lastToken || quad >= HEAD_QUADS {
    return;
  }
  if MAX_SPLITS == 1u {
    output[(token * QUERY_HEADS + work.head) * HEAD_QUADS + quad] = sum * (1.0 / (weight + sinkWeight(work.head, peak)));
    return;
  }
  output[first + quad] = sum;
  if quad == 0u {
    output[first + HEAD_QUADS] = vec4f(peak, weight, 0.0, 0.0);
  }
}
