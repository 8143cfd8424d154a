// Flash attention on subgroup matrices. Each subgroup takes MATRIX_M queries of one head, and reads keys
// and values straight from the cache. A matrix's rows cannot be rescaled one by one, as a running softmax
// needs, so the keys are walked twice: for each row's highest score, and then for the weighted values.

var<storage, read> queries: array<mat2x4f>;
var<storage, read> cache: array<vec4u>;
var<storage, read_write> output: array<vec4f>;

const TILE_ROWS = SUBGROUPS * MATRIX_M;
// Between the products, this many threads share a row of scores.
const ROW_THREADS = THREADS / TILE_ROWS;
// One more than a row needs, so that neighbouring rows fall in different banks.
const FLOAT_STRIDE = TILE_KEYS / 4u + 1u;
const HALF_STRIDE = TILE_KEYS / 8u + 1u;

// The scores, and at the end the results. Queries and results pass through in spans of SPAN values.
var<workgroup> floats: array<vec4u, TILE_ROWS * FLOAT_STRIDE>;
// The queries at first, and then the keys' weights.
var<workgroup> halves: array<vec4u, TILE_ROWS * HALF_STRIDE>;
var<workgroup> threadResults: array<array<f32, TILE_ROWS>, ROW_THREADS>;

fn multiplyKeys(query: array<Left, HEAD_STEPS>, firstBlock: u32, firstRow: u32) {
  for (var j = 0u; j < KEY_COLUMNS; j++) { // unroll
    var dots = Sums();
    for (var k = 0u; k < HEAD_STEPS; k++) { // unroll
      let offset = firstBlock + j * MATRIX_N * SLOT_BLOCKS + k * MATRIX_K / 8u;
      dots = subgroupMatrixMultiplyAccumulate(query[k], subgroupMatrixLoad<Right, col_major>(&cache, offset, SLOT_BLOCKS), dots);
    }
    subgroupMatrixStore<row_major>(&floats, firstRow * FLOAT_STRIDE + j * MATRIX_N / 4u, dots, FLOAT_STRIDE);
  }
}

fn loadScores(row: u32, quad: u32, tile: u32, position: u32) -> vec4f {
  let keys = tile * TILE_KEYS + 4u * quad + vec4u(0u, 1u, 2u, 3u);
  return toScores(bitcast<vec4f>(floats[row * FLOAT_STRIDE + quad]), keys, position);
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
  let position = step.position + min(firstToken + row, lastToken);
  let firstTile = windowStart(step.position + firstToken) / TILE_KEYS;
  let lastTile = (step.position + lastToken) / TILE_KEYS;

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
  for (var tile = firstTile; tile <= lastTile; tile++) {
    multiplyKeys(query, keyIndex(tile * TILE_KEYS, head / GROUP), firstRow);
    workgroupBarrier();
    for (var i = 0u; i < TILE_KEYS / 4u / ROW_THREADS; i++) {
      peaks = max(peaks, loadScores(row, i * ROW_THREADS + share, tile, position));
    }
    workgroupBarrier();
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
    let firstBlock = keyIndex(tile * TILE_KEYS, head / GROUP);
    multiplyKeys(query, firstBlock, firstRow);
    workgroupBarrier();
    for (var i = 0u; i < TILE_KEYS / 8u / ROW_THREADS; i++) {
      let block = i * ROW_THREADS + share;
      // The 14 lifts small weights clear of f16's subnormals, and cancels in the final division.
      let low = exp2(loadScores(row, 2u * block, tile, position) - peak + 14.0);
      let high = exp2(loadScores(row, 2u * block + 1u, tile, position) - peak + 14.0);
      weights += low + high;
      halves[row * HALF_STRIDE + block] = packEightInRange(mat2x4f(low, high));
    }
    workgroupBarrier();
    for (var k = 0u; k < KEY_STEPS; k++) { // unroll
      let left = subgroupMatrixLoad<Left, row_major>(&halves, firstRow * HALF_STRIDE + k * MATRIX_K / 8u, HALF_STRIDE);
      for (var j = 0u; j < HEAD_COLUMNS; j++) { // unroll
        let offset = firstBlock + VALUE_BLOCKS + k * MATRIX_K * SLOT_BLOCKS + j * MATRIX_N / 8u;
        sums[j] = subgroupMatrixMultiplyAccumulate(left, subgroupMatrixLoad<Right, row_major>(&cache, offset, SLOT_BLOCKS), sums[j]);
      }
    }
  }
  threadResults[share][row] = dot(weights, vec4f(1.0));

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
