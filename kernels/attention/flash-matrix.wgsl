// Flash attention on subgroup matrices (tensor cores). Each subgroup takes MATRIX_M queries of one head
// through tiles of keys and values, which the workgroup prefetches and stages in workgroup memory. A subgroup
// matrix cannot be rescaled row by row, as an online softmax needs, so there are two passes over the keys:
// one for each row's highest score, and one for the weighted values.

var<storage, read> queries: array<mat2x4f>;
var<storage, read> cache: array<Entry>;
var<storage, read_write> output: array<vec4f>;

const TILE_ROWS = SUBGROUPS * MATRIX_M;
// Between the two GEMMs, this many threads share a row of scores.
const ROW_THREADS = THREADS / TILE_ROWS;
// Padded by one, to avoid bank conflicts between neighbouring rows.
const FLOAT_STRIDE = max(TILE_KEYS, SPAN) / 4u + 1u;
const HALF_STRIDE = max(TILE_KEYS, SPAN) / 8u + 1u;
const HEAD_STRIDE = HEAD_BLOCKS + 1u;
const VALUES_START = TILE_KEYS * HEAD_STRIDE;

// The scores, and at the end the results. Queries and results pass through in spans of SPAN values.
var<workgroup> floats: array<vec4u, TILE_ROWS * FLOAT_STRIDE>;
// The queries at first, and then the softmax weights.
var<workgroup> halves: array<vec4u, TILE_ROWS * HALF_STRIDE>;
var<workgroup> threadResults: array<array<f32, TILE_ROWS>, ROW_THREADS>;
// A tile of keys, then one of values.
var<workgroup> staged: array<vec4u, 2u * VALUES_START>;

// A thread's share of a tile of keys or values.
alias Share = array<Entry, TILE_LOADS>;

fn loadTile(share: ptr<function, Share>, firstBlock: u32, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    (*share)[i] = cache[firstBlock + index / HEAD_BLOCKS % TILE_KEYS * SLOT_BLOCKS + index % HEAD_BLOCKS];
  }
}

fn stageTile(share: Share, start: u32, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    if index < TILE_KEYS * HEAD_BLOCKS {
      staged[start + index / HEAD_BLOCKS * HEAD_STRIDE + index % HEAD_BLOCKS] = asHalves(share[i]);
    }
  }
}

fn multiplyKeys(query: array<Left, HEAD_STEPS>, firstRow: u32) {
  for (var j = 0u; j < KEY_COLUMNS; j++) { // unroll
    var dots = Sums();
    for (var k = 0u; k < HEAD_STEPS; k++) { // unroll
      let offset = j * MATRIX_N * HEAD_STRIDE + k * MATRIX_K / 8u;
      let keys = subgroupMatrixLoad<Right, col_major>(&staged, offset, HEAD_STRIDE);
      dots = subgroupMatrixMultiplyAccumulate(query[k], keys, dots);
    }
    subgroupMatrixStore<row_major>(&floats, firstRow * FLOAT_STRIDE + j * MATRIX_N / 4u, dots, FLOAT_STRIDE);
  }
}

fn loadScores(row: u32, quad: u32, tile: u32, position: u32, head: u32) -> vec4f {
  let keys = tile * TILE_KEYS + 4u * quad + vec4u(0u, 1u, 2u, 3u);
  return toScores(bitcast<vec4f>(floats[row * FLOAT_STRIDE + quad]), keys, position, head);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let head = group.x;
  // The last queries see the most keys, so they start first.
  let firstToken = ((step.tokens - 1u) / TILE_ROWS - group.y) * TILE_ROWS;
  let lastToken = min(firstToken + TILE_ROWS, step.tokens) - 1u;
  let firstRow = subgroupOf(thread) * MATRIX_M;
  let row = thread.index % TILE_ROWS;
  let share = thread.index / TILE_ROWS;
  let position = step.chunk.position + min(firstToken + row, lastToken);
  let firstTile = windowStart(step.chunk.position + firstToken) / TILE_KEYS;
  let lastTile = windowEnd(step.chunk.position + lastToken) / TILE_KEYS;

  var query: array<Left, HEAD_STEPS>;
  for (var span = 0u; span < SPANS; span++) { // unroll
    for (var index = thread.index; index < TILE_ROWS * SPAN / 8u; index += THREADS) {
      let token = min(firstToken + index / (SPAN / 8u), lastToken);
      let block = index % (SPAN / 8u);
      let loaded = queries[(token * QUERY_HEADS + head) * HEAD_BLOCKS + span * SPAN / 8u + block];
      halves[index / (SPAN / 8u) * HALF_STRIDE + block] = packEight(loaded);
    }
    workgroupBarrier();
    for (var k = 0u; k < SPAN_STEPS; k++) { // unroll
      let offset = firstRow * HALF_STRIDE + k * MATRIX_K / 8u;
      query[span * SPAN_STEPS + k] = subgroupMatrixLoad<Left, row_major>(&halves, offset, HALF_STRIDE);
    }
    workgroupBarrier();
  }

  var peaks = vec4f(LOWEST);
  var keys: Share;
  loadTile(&keys, keyIndex(step.chunk.sequence, firstTile * TILE_KEYS, head / GROUP), thread.index);
  for (var tile = firstTile; tile <= lastTile; tile++) {
    stageTile(keys, 0u, thread.index);
    loadTile(&keys, keyIndex(step.chunk.sequence, select(tile + 1u, firstTile, tile == lastTile) * TILE_KEYS, head / GROUP), thread.index);
    workgroupBarrier();
    multiplyKeys(query, firstRow);
    workgroupBarrier();
    for (var quad = share; quad < TILE_KEYS / 4u; quad += ROW_THREADS) {
      peaks = max(peaks, loadScores(row, quad, tile, position, head));
    }
  }
  threadResults[share][row] = largest(peaks);
  workgroupBarrier();
  var peak = LOWEST;
  for (var i = 0u; i < ROW_THREADS; i++) {
    peak = max(peak, threadResults[i][row]);
  }

  var weights = vec4f();
  var sums: array<Sums, HEAD_COLUMNS>;
  for (var tile = firstTile; tile <= lastTile; tile++) {
    stageTile(keys, 0u, thread.index);
    loadTile(&keys, keyIndex(step.chunk.sequence, min(tile + 1u, lastTile) * TILE_KEYS, head / GROUP), thread.index);
    var values: Share;
    loadTile(&values, keyIndex(step.chunk.sequence, tile * TILE_KEYS, head / GROUP) + VALUE_BLOCKS, thread.index);
    workgroupBarrier();
    multiplyKeys(query, firstRow);
    workgroupBarrier();
    for (var block = share; block < TILE_KEYS / 8u; block += ROW_THREADS) {
      // The factor 2^14 lifts small weights clear of f16's subnormals, and cancels in the final division.
      let low = exp2(loadScores(row, 2u * block, tile, position, head) - peak + 14.0);
      let high = exp2(loadScores(row, 2u * block + 1u, tile, position, head) - peak + 14.0);
      weights += low + high;
      halves[row * HALF_STRIDE + block] = packEightInRange(mat2x4f(low, high));
    }
    stageTile(values, VALUES_START, thread.index);
    workgroupBarrier();
    for (var k = 0u; k < KEY_STEPS; k++) { // unroll
      let left = subgroupMatrixLoad<Left, row_major>(&halves, firstRow * HALF_STRIDE + k * MATRIX_K / 8u, HALF_STRIDE);
      for (var j = 0u; j < HEAD_COLUMNS; j++) { // unroll
        let offset = VALUES_START + k * MATRIX_K * HEAD_STRIDE + j * MATRIX_N / 8u;
        let right = subgroupMatrixLoad<Right, row_major>(&staged, offset, HEAD_STRIDE);
        sums[j] = subgroupMatrixMultiplyAccumulate(left, right, sums[j]);
      }
    }
  }
  threadResults[share][row] = dot(weights, vec4f(1.0)) + select(0.0, sinkWeight(head, peak - 14.0), share == 0u);

  for (var span = 0u; span < SPANS; span++) { // unroll
    for (var j = 0u; j < SPAN_COLUMNS; j++) { // unroll
      let offset = firstRow * FLOAT_STRIDE + j * MATRIX_N / 4u;
      subgroupMatrixStore<row_major>(&floats, offset, sums[span * SPAN_COLUMNS + j], FLOAT_STRIDE);
    }
    workgroupBarrier();
    for (var index = thread.index; index < TILE_ROWS * SPAN / 4u; index += THREADS) {
      let resultRow = index / (SPAN / 4u);
      let quad = index % (SPAN / 4u);
      var weight = 0.0;
      for (var i = 0u; i < ROW_THREADS; i++) {
        weight += threadResults[i][resultRow];
      }
      if firstToken + resultRow <= lastToken {
        let first = ((firstToken + resultRow) * QUERY_HEADS + head) * 2u * HEAD_BLOCKS + span * SPAN / 4u;
        output[first + quad] = bitcast<vec4f>(floats[resultRow * FLOAT_STRIDE + quad]) / weight;
      }
    }
    workgroupBarrier();
  }
}
