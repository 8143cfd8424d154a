// Flash attention in pairs of f16, which halves the instructions and the traffic in workgroup memory. Only short
// runs of products are summed in f16: RUN_BLOCKS blocks of the head in QK^T, and one tile of keys in PV.
//
// Thread (x, y) takes ROWS queries, with four keys in QK^T and with every LANES-th block of the head in PV. Each
// tile's loads are issued before the arithmetic on the one before, which hides their latency.

var<storage, read> queries: array<mat2x4f>;
var<storage, read> cache: array<Entry>;

// Queries and weights are scaled by this, so that a sum over 32 keys stays within f16's range.
const SHRINK = 0.03125;
const BANDS = TILE_ROWS / ROWS;

// These three are padded, to avoid bank conflicts. [y][row][block]
var<workgroup> stagedQueries: array<array<vec4u, ROWS * HEAD_BLOCKS + 1u>, BANDS>;
// [x][key][block]: a tile's keys, and then its values.
var<workgroup> staged: array<array<vec4u, 4u * HEAD_BLOCKS + 1u>, LANES>;
// [y][row][x]: the weights of four keys.
var<workgroup> keyWeights: array<array<vec4h, ROWS * LANES + 2u>, BANDS>;

// A thread's share of a tile of keys or values.
alias Share = array<Entry, TILE_LOADS>;
alias Pairs = array<vec2h, 4>;

fn loadTile(share: ptr<function, Share>, firstBlock: u32, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    (*share)[i] = cache[firstBlock + index / HEAD_BLOCKS * SLOT_BLOCKS + index % HEAD_BLOCKS];
  }
}

fn stageTile(share: Share, thread: u32) {
  for (var i = 0u; i < TILE_LOADS; i++) { // unroll
    let index = i * THREADS + thread;
    staged[index / (4u * HEAD_BLOCKS)][index % (4u * HEAD_BLOCKS)] = asHalves(share[i]);
  }
}

// Adds one run of the head to the dot products of this thread's queries and keys.
fn addRun(dots: ptr<function, array<vec4f, ROWS>>, place: vec2u, run: u32) {
  var pairs = array<Pairs, ROWS>();
  for (var i = 0u; i < RUN_BLOCKS; i++) { // unroll
    let block = run * RUN_BLOCKS + i;
    for (var key = 0u; key < 4u; key++) { // unroll
      let keyBlock = staged[place.x][key * HEAD_BLOCKS + block];
      for (var row = 0u; row < ROWS; row++) { // unroll
        let queryBlock = stagedQueries[place.y][row * HEAD_BLOCKS + block];
        for (var word = 0u; word < 4u; word++) { // unroll
          pairs[row][key] = fma(bitcast<vec2h>(queryBlock[word]), bitcast<vec2h>(keyBlock[word]), pairs[row][key]);
        }
      }
    }
  }
  for (var row = 0u; row < ROWS; row++) { // unroll
    for (var key = 0u; key < 4u; key++) { // unroll
      (*dots)[row][key] += f32(pairs[row][key].x + pairs[row][key].y);
    }
  }
}

// Adds the weighted values of the four keys that `lane` scored.
fn addValues(sums: ptr<function, array<array<Pairs, PARTS>, ROWS>>, place: vec2u, lane: u32) {
  for (var key = 0u; key < 4u; key++) { // unroll
    for (var part = 0u; part < PARTS; part++) { // unroll
      let values = staged[lane][key * HEAD_BLOCKS + part * LANES + place.x];
      for (var row = 0u; row < ROWS; row++) { // unroll
        let weight = vec2h(keyWeights[place.y][row * LANES + lane][key]);
        for (var word = 0u; word < 4u; word++) { // unroll
          (*sums)[row][part][word] = fma(weight, bitcast<vec2h>(values[word]), (*sums)[row][part][word]);
        }
      }
    }
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let work = startWork(group, thread);
  let place = placeInGrid(thread, LANES);
  let firstRow = place.y * ROWS;
  var share: Share;
  var firstBlock = tileIndex(work, work.firstTile);
  loadTile(&share, firstBlock, thread);
  for (var index = thread; index < TILE_ROWS * HEAD_BLOCKS; index += THREADS) {
    let token = tokenOf(work, index / HEAD_BLOCKS);
    let values = queries[(token * QUERY_HEADS + work.head) * HEAD_BLOCKS + index % HEAD_BLOCKS];
    stagedQueries[index / (ROWS * HEAD_BLOCKS)][index % (ROWS * HEAD_BLOCKS)] = packEight(values * SHRINK);
  }

  var peaks: array<f32, ROWS>;
  var weights: array<f32, ROWS>;
  var sums: array<array<mat2x4f, PARTS>, ROWS>;
  for (var row = 0u; row < ROWS; row++) { // unroll
    peaks[row] = LOWEST;
  }

  for (var tile = work.firstTile; tile <= work.lastTile; tile += MAX_SPLITS) {
    stageTile(share, thread);
    loadTile(&share, firstBlock + VALUE_BLOCKS, thread);
    firstBlock = tileIndex(work, tile + MAX_SPLITS);
    workgroupBarrier();

    // Without the initialiser, Tint zeroes a variable once and not in each iteration.
    var scores = array<vec4f, ROWS>();
    for (var batch = 0u; batch < HEAD_BLOCKS / RUN_BLOCKS / UNROLLED_RUNS; batch++) {
      let first = batch * UNROLLED_RUNS;
      for (var i = 0u; i < UNROLLED_RUNS; i++) { // unroll
        addRun(&scores, place, first + i);
      }
    }
    for (var row = 0u; row < ROWS; row++) { // unroll
      scores[row] = scoreQuad(work, firstRow + row, tile, place.x, scores[row] / SHRINK);
      if largest(scores[row]) > peaks[row] {
        atomicMax(&rowPeaks[firstRow + row], toOrdered(largest(scores[row])));
      }
    }
    workgroupBarrier();

    stageTile(share, thread);
    loadTile(&share, firstBlock, thread);
    var decays: array<f32, ROWS>;
    for (var row = 0u; row < ROWS; row++) { // unroll
      let peak = fromOrdered(atomicLoad(&rowPeaks[firstRow + row]));
      let found = exp2(scores[row] - peak);
      decays[row] = exp2(peaks[row] - peak);
      peaks[row] = peak;
      weights[row] = weights[row] * decays[row] + dot(found, vec4f(1.0));
      keyWeights[place.y][row * LANES + place.x] = vec4h(found * SHRINK);
    }
    workgroupBarrier();

    var tileSums = array<array<Pairs, PARTS>, ROWS>();
    for (var batch = 0u; batch < LANES / UNROLLED_LANES; batch++) {
      let first = batch * UNROLLED_LANES;
      for (var i = 0u; i < UNROLLED_LANES; i++) { // unroll
        addValues(&tileSums, place, first + i);
      }
    }
    for (var row = 0u; row < ROWS; row++) { // unroll
      for (var part = 0u; part < PARTS; part++) { // unroll
        let pairs = tileSums[row][part];
        let widened = mat2x4f(vec4f(vec4h(pairs[0], pairs[1])), vec4f(vec4h(pairs[2], pairs[3])));
        sums[row][part] = sums[row][part] * decays[row] + widened;
      }
    }
    workgroupBarrier();
  }

  // Each thread has summed the weights of its own keys only. A split may have had no tile, and so no barrier yet.
  workgroupBarrier();
  for (var row = 0u; row < ROWS; row++) { // unroll
    stagedQueries[place.y][row * LANES + place.x] = vec4u(bitcast<u32>(weights[row]));
  }
  workgroupBarrier();
  for (var row = 0u; row < ROWS; row++) { // unroll
    var weight = 0.0;
    for (var lane = 0u; lane < LANES; lane++) {
      weight += bitcast<f32>(stagedQueries[place.y][row * LANES + lane].x);
    }
    for (var part = 0u; part < PARTS; part++) { // unroll
      for (var half = 0u; half < 2u; half++) { // unroll
        let quad = 2u * (part * LANES + place.x) + half;
        storeResult(work, firstRow + row, quad, sums[row][part][half] / SHRINK, peaks[row], weight);
      }
    }
  }
}
