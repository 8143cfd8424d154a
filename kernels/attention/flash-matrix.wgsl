// Flash attention on subgroup matrices (tensor cores). Each subgroup takes MATRIX_M queries through tiles of keys
// and values, which the workgroup prefetches and stages in workgroup memory.
//
// A subgroup matrix can be rescaled row by row, as an online softmax needs, only through workgroup memory. So a row
// keeps its peak until a score passes that by HEADROOM, which is rare after the first tile.
//
// The sums of a wide head would not fit in registers, so each of PARTS workgroups takes a part of the values.

var<storage, read> queries: array<mat2x4f>;
var<storage, read> cache: array<Entry>;

// In powers of two. The peak's weight is 2^LIFT, which keeps small weights clear of f16's subnormals and cancels in
// the final division. The largest weight, 2^(LIFT + HEADROOM), still fits.
const LIFT = 7.0;
const HEADROOM = 8.0;

// Between the two GEMMs, this many threads share a row of scores.
const ROW_THREADS = THREADS / TILE_ROWS;
const TILE_QUADS = TILE_KEYS / 4u;
const TILE_BLOCKS = TILE_KEYS / 8u;
const PART_BLOCKS = HEAD_BLOCKS / PARTS;
// Padded by one, to avoid bank conflicts between neighbouring rows.
const FLOAT_STRIDE = TILE_QUADS + 1u;
const HALF_STRIDE = TILE_BLOCKS + 1u;
const HEAD_STRIDE = HEAD_BLOCKS + 1u;
const VALUES_START = TILE_KEYS * HEAD_STRIDE;

// [subgroup][row]: the scores. The sums pass through too, in spans of TILE_KEYS values of the head.
var<workgroup> floats: array<array<vec4u, MATRIX_M * FLOAT_STRIDE>, SUBGROUPS>;
// [subgroup][row]: the queries at first, span by span, and then the softmax weights.
var<workgroup> halves: array<array<vec4u, MATRIX_M * HALF_STRIDE>, SUBGROUPS>;
// A tile of keys, then one of values.
var<workgroup> staged: array<vec4u, 2u * VALUES_START>;
var<workgroup> threadWeights: array<array<f32, TILE_ROWS>, ROW_THREADS>;
// One more than the last tile that raised a peak.
var<workgroup> raisedUntil: atomic<u32>;

// A thread's share of a tile of keys or values, with `blocks` blocks of each.
alias Share = array<Entry, TILE_LOADS>;

fn loadTile(share: ptr<function, Share>, firstBlock: u32, blocks: u32, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    if i * THREADS < TILE_KEYS * blocks {
      (*share)[i] = cache[firstBlock + index / blocks % TILE_KEYS * SLOT_BLOCKS + index % blocks];
    }
  }
}

fn stageTile(share: Share, start: u32, blocks: u32, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    if index < TILE_KEYS * blocks {
      staged[start + index / blocks * HEAD_STRIDE + index % blocks] = asHalves(share[i]);
    }
  }
}

fn floatsAt(row: u32, quad: u32) -> vec4f {
  return bitcast<vec4f>(floats[row / MATRIX_M][row % MATRIX_M * FLOAT_STRIDE + quad]);
}

fn stageHalves(row: u32, block: u32, words: vec4u) {
  halves[row / MATRIX_M][row % MATRIX_M * HALF_STRIDE + block] = words;
}

// Turns a thread's share of a row of scores into weights. Returns their sum, and the highest score.
fn stageWeights(work: Work, row: u32, share: u32, tile: u32, peak: f32) -> vec2f {
  var sum = vec4f();
  var highest = vec4f(LOWEST);
  for (var i = 0u; i < ROW_BLOCKS; i++) { // unroll
    let block = i * ROW_THREADS + share;
    if block < TILE_BLOCKS {
      var weights: mat2x4f;
      for (var half = 0u; half < 2u; half++) { // unroll
        let scores = scoreQuad(work, row, tile, 2u * block + half, floatsAt(row, 2u * block + half));
        weights[half] = exp2(scores - peak + LIFT);
        sum += weights[half];
        highest = max(highest, scores);
      }
      // A weight past f16's range raises the peak, and is then computed again.
      stageHalves(row, block, packEightInRange(weights));
    }
  }
  return vec2f(dot(sum, vec4f(1.0)), largest(highest));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, thread: Thread) {
  let work = startWork(vec3u(group.x / PARTS, group.yz), thread.index);
  let partBlock = group.x % PARTS * PART_BLOCKS;
  let subgroup = subgroupOf(thread);
  let row = thread.index % TILE_ROWS;
  let share = thread.index / TILE_ROWS;

  var keys: Share;
  var values: Share;
  let firstBlock = tileIndex(work, work.firstTile);
  var nextBlock = tileIndex(work, work.firstTile + 1u);
  loadTile(&keys, firstBlock, HEAD_BLOCKS, thread.index);
  stageTile(keys, 0u, HEAD_BLOCKS, thread.index);
  loadTile(&keys, nextBlock, HEAD_BLOCKS, thread.index);
  loadTile(&values, firstBlock + VALUE_BLOCKS + partBlock, PART_BLOCKS, thread.index);

  var query: array<Left, HEAD_STEPS>;
  let queryBlock = (tokenOf(work, row) * QUERY_HEADS + work.head) * HEAD_BLOCKS;
  for (var span = 0u; span < HEAD_SPANS; span++) { // unroll
    for (var block = share; block < TILE_BLOCKS; block += ROW_THREADS) {
      stageHalves(row, block, packEight(queries[queryBlock + span * TILE_BLOCKS + block]));
    }
    workgroupBarrier();
    for (var k = 0u; k < TILE_STEPS; k++) { // unroll
      query[span * TILE_STEPS + k] = subgroupMatrixLoad<Left, row_major>(&halves[subgroup], k * MATRIX_K / 8u, HALF_STRIDE);
    }
    workgroupBarrier();
  }

  var peak = LOWEST;
  var weight = 0.0;
  var sums: array<Sums, PART_COLUMNS>;
  for (var tile = work.firstTile; tile <= work.lastTile; tile++) {
    let laterBlock = tileIndex(work, tile + 2u);
    for (var j = 0u; j < TILE_COLUMNS; j++) { // unroll
      var dots = Sums();
      for (var k = 0u; k < HEAD_STEPS; k++) { // unroll
        let offset = j * MATRIX_N * HEAD_STRIDE + k * MATRIX_K / 8u;
        let right = subgroupMatrixLoad<Right, col_major>(&staged, offset, HEAD_STRIDE);
        dots = subgroupMatrixMultiplyAccumulate(query[k], right, dots);
      }
      subgroupMatrixStore<row_major>(&floats[subgroup], j * MATRIX_N / 4u, dots, FLOAT_STRIDE);
    }
    workgroupBarrier();
    // This tile's values, and the next tile's keys.
    stageTile(keys, 0u, HEAD_BLOCKS, thread.index);
    stageTile(values, VALUES_START, PART_BLOCKS, thread.index);
    loadTile(&keys, laterBlock, HEAD_BLOCKS, thread.index);
    loadTile(&values, nextBlock + VALUE_BLOCKS + partBlock, PART_BLOCKS, thread.index);
    nextBlock = laterBlock;

    var found = stageWeights(work, row, share, tile, peak);
    if found.y > peak + HEADROOM {
      atomicMax(&rowPeaks[row], toOrdered(found.y));
      atomicStore(&raisedUntil, tile + 1u);
    }
    if workgroupUniformLoad(&raisedUntil) > tile {
      let raised = fromOrdered(atomicLoad(&rowPeaks[row]));
      let decay = exp2(peak - raised);
      peak = raised;
      weight *= decay;
      found = stageWeights(work, row, share, tile, peak);
      workgroupBarrier();
      if tile > work.firstTile {
        for (var span = 0u; span < PART_SPANS; span++) { // unroll
          for (var j = 0u; j < TILE_COLUMNS; j++) { // unroll
            subgroupMatrixStore<row_major>(&floats[subgroup], j * MATRIX_N / 4u, sums[span * TILE_COLUMNS + j], FLOAT_STRIDE);
          }
          workgroupBarrier();
          for (var quad = share; quad < TILE_QUADS; quad += ROW_THREADS) {
            floats[row / MATRIX_M][row % MATRIX_M * FLOAT_STRIDE + quad] = bitcast<vec4u>(floatsAt(row, quad) * decay);
          }
          workgroupBarrier();
          for (var j = 0u; j < TILE_COLUMNS; j++) { // unroll
            sums[span * TILE_COLUMNS + j] = subgroupMatrixLoad<Sums, row_major>(&floats[subgroup], j * MATRIX_N / 4u, FLOAT_STRIDE);
          }
          workgroupBarrier();
        }
      }
    }
    weight += found.x;

    for (var k = 0u; k < TILE_STEPS; k++) { // unroll
      let left = subgroupMatrixLoad<Left, row_major>(&halves[subgroup], k * MATRIX_K / 8u, HALF_STRIDE);
      for (var j = 0u; j < PART_COLUMNS; j++) { // unroll
        let offset = VALUES_START + k * MATRIX_K * HEAD_STRIDE + j * MATRIX_N / 8u;
        let right = subgroupMatrixLoad<Right, row_major>(&staged, offset, HEAD_STRIDE);
        sums[j] = subgroupMatrixMultiplyAccumulate(left, right, sums[j]);
      }
    }
  }

  threadWeights[share][row] = weight;
  workgroupBarrier();
  var rowWeight = 0.0;
  for (var i = 0u; i < ROW_THREADS; i++) {
    rowWeight += threadWeights[i][row];
  }
  for (var span = 0u; span < PART_SPANS; span++) { // unroll
    for (var j = 0u; j < TILE_COLUMNS; j++) { // unroll
      subgroupMatrixStore<row_major>(&floats[subgroup], j * MATRIX_N / 4u, sums[span * TILE_COLUMNS + j], FLOAT_STRIDE);
    }
    workgroupBarrier();
    for (var block = share; block < TILE_BLOCKS; block += ROW_THREADS) {
      for (var half = 0u; half < 2u; half++) { // unroll
        let quad = 2u * block + half;
        storeResult(work, row, 2u * partBlock + span * TILE_QUADS + quad, floatsAt(row, quad), peak - LIFT, rowWeight);
      }
    }
    workgroupBarrier();
  }
}
