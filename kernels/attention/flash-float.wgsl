// Flash attention in float32. A workgroup takes TILE_ROWS queries of one head through the keys, 64 at a time,
// with an online softmax, so no score is written to global memory. Both GEMMs use register-tile.wgsl: QK^T,
// SLICES quads of the head at a time, and then PV, SLICES quads of keys at a time.
//
// A few queries would leave the GPU idle, so z may split the keys: every MAX_SPLITS-th tile, merged by merge.wgsl.

var<storage, read> queries: array<vec4f>;
var<storage, read> cache: array<HalfEntry>;
var<storage, read_write> output: array<vec4f>;

const TILE_KEYS = 4u * TILE_WIDTH;

// Each row's highest score so far. The maximum seldom rises, so an atomic is cheaper than a reduction.
var<workgroup> rowPeaks: array<atomic<u32>, TILE_ROWS>;

// One quad of a head from each of four consecutive slots of the KV cache, starting at block `first`.
fn loadPatch(first: u32, quad: u32) -> mat4x4f {
  var entries: mat4x4f;
  for (var i = 0u; i < 4u; i++) { // unroll
    let index = ENTRY_HALVES * (first + i * SLOT_BLOCKS) + ENTRY_HALVES * min(quad, HEAD_QUADS - 1u) / 2u;
    entries[i] = unpackHalfEntry(cache[index], quad % 2u);
  }
  return entries;
}

@compute @workgroup_size(THREADS)
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {
  let x = thread % TILE_WIDTH;
  let y = thread / TILE_WIDTH;
  let head = group.x;
  // The last queries see the most keys, so they start first.
  let firstToken = ((step.tokens - 1u) / TILE_ROWS - group.y) * TILE_ROWS;
  let lastToken = min(firstToken + TILE_ROWS, step.tokens) - 1u;

  var peaks: array<f32, ROWS>;
  var weights: array<f32, ROWS>;
  var sums: array<array<vec4f, ROWS>, VALUE_PASSES>;
  for (var row = 0u; row < ROWS; row++) { // unroll
    peaks[row] = LOWEST;
  }
  if thread < TILE_ROWS {
    atomicStore(&rowPeaks[thread], toOrdered(LOWEST));
  }

  let firstTile = windowStart(step.chunk.position + firstToken) / TILE_KEYS;
  for (var tile = firstTile + group.z; tile <= windowEnd(step.chunk.position + lastToken) / TILE_KEYS; tile += MAX_SPLITS) {
    let firstBlock = keyIndex(step.chunk.sequence, tile * TILE_KEYS, head / GROUP);

    // Without the initialiser, Tint zeroes a variable once and not in each iteration.
    var scores = array<vec4f, ROWS>();
    for (var round = 0u; round < HEAD_QUADS / SLICES; round++) {
      let slice = thread % SLICES;
      for (var i = 0u; i < QUERY_LOADS; i++) { // unroll
        let row = (i * THREADS + thread) / SLICES;
        let token = min(firstToken + row, lastToken);
        left[row * LEFT_STRIDE + slice] = queries[(token * QUERY_HEADS + head) * HEAD_QUADS + round * SLICES + slice];
      }
      let column = thread / SLICES;
      if column < TILE_WIDTH {
        stageRight(slice, column, transpose(loadPatch(firstBlock + 4u * column * SLOT_BLOCKS, round * SLICES + slice)));
      }
      workgroupBarrier();
      accumulate(&scores, x, y, 0u);
      workgroupBarrier();
    }

    let keys = tile * TILE_KEYS + 4u * x + vec4u(0u, 1u, 2u, 3u);
    for (var row = 0u; row < ROWS; row++) { // unroll
      scores[row] = toScores(scores[row], keys, step.chunk.position + min(firstToken + y * ROWS + row, lastToken), head);
      if largest(scores[row]) > peaks[row] {
        atomicMax(&rowPeaks[y * ROWS + row], toOrdered(largest(scores[row])));
      }
    }
    workgroupBarrier();
    for (var row = 0u; row < ROWS; row++) { // unroll
      let peak = fromOrdered(atomicLoad(&rowPeaks[y * ROWS + row]));
      let decay = exp2(peaks[row] - peak);
      let keyWeights = exp2(scores[row] - peak);
      left[(y * ROWS + row) * LEFT_STRIDE + x] = keyWeights;
      peaks[row] = peak;
      weights[row] = weights[row] * decay + dot(keyWeights, vec4f(1.0));
      for (var part = 0u; part < VALUE_PASSES; part++) { // unroll
        sums[part][row] *= decay;
      }
    }

    for (var part = 0u; part < VALUE_PASSES; part++) { // unroll
      var partSums = sums[part];
      for (var round = 0u; round < TILE_WIDTH / SLICES; round++) {
        if y < SLICES {
          let first = firstBlock + VALUE_BLOCKS + 4u * (round * SLICES + y) * SLOT_BLOCKS;
          stageRight(y, x, loadPatch(first, part * TILE_WIDTH + x));
        }
        workgroupBarrier();
        accumulate(&partSums, x, y, round * SLICES);
        workgroupBarrier();
      }
      sums[part] = partSums;
    }
  }

  // Each thread has summed the weights of its own keys only.
  for (var row = 0u; row < ROWS; row++) { // unroll
    left[(y * ROWS + row) * LEFT_STRIDE + x] = vec4f(weights[row]);
  }
  workgroupBarrier();
  for (var row = 0u; row < ROWS; row++) { // unroll
    var weight = 0.0;
    for (var column = 0u; column < TILE_WIDTH; column++) {
      weight += left[(y * ROWS + row) * LEFT_STRIDE + column].x;
    }
    let token = firstToken + y * ROWS + row;
    let factor = 1.0 / (weight + sinkWeight(head, peaks[row]));
    let first = partialIndex(token * QUERY_HEADS + head, group.z);
    if MAX_SPLITS > 1u && token <= lastToken && x == 0u {
      output[first + HEAD_QUADS] = vec4f(peaks[row], weight, 0.0, 0.0);
    }
    for (var part = 0u; part < VALUE_PASSES; part++) { // unroll
      let quad = part * TILE_WIDTH + x;
      if token <= lastToken && quad < HEAD_QUADS {
        if MAX_SPLITS > 1u {
          output[first + quad] = sums[part][row];
        } else {
          output[(token * QUERY_HEADS + head) * HEAD_QUADS + quad] = sums[part][row] * factor;
        }
      }
    }
  }
}
