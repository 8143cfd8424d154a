// Flash attention in float32. Both GEMMs use register-tile.wgsl, in rounds of SLICES slices: QK^T by quads of the
// head, and then PV by quads of keys. A part is 64 values of the head, and PV takes PASS_PARTS at once, which share
// their reads of P. The next round's loads are issued before this round's arithmetic, which hides their latency.

var<storage, read> queries: array<vec4f>;
var<storage, read> cache: array<HalfEntry>;

const KEY_ROUNDS = HEAD_QUADS / SLICES;
const PASS_WIDTH = PASS_PARTS * TILE_WIDTH;
const VALUE_SLICES = SLICES / PASS_PARTS;
const PASS_ROUNDS = TILE_WIDTH / VALUE_SLICES;

// A thread's share of a round. Its entries are one quad of a head from four consecutive slots of the KV cache.
struct Loaded {
  queries: array<vec4f, QUERY_LOADS>,
  entries: array<HalfEntry, 4>,
}

fn loadEntries(loaded: ptr<function, Loaded>, firstBlock: u32, keyQuad: u32, quad: u32) {
  for (var i = 0u; i < 4u; i++) { // unroll
    let slot = firstBlock + (4u * keyQuad + i) * SLOT_BLOCKS;
    (*loaded).entries[i] = cache[ENTRY_HALVES * slot + ENTRY_HALVES * min(quad, HEAD_QUADS - 1u) / 2u];
  }
}

fn unpackEntries(loaded: Loaded, thread: u32) -> mat4x4f {
  var values: mat4x4f;
  for (var i = 0u; i < 4u; i++) { // unroll
    values[i] = unpackHalfEntry(loaded.entries[i], thread % 2u);
  }
  return values;
}

fn loadKeys(loaded: ptr<function, Loaded>, work: Work, firstBlock: u32, round: u32, thread: u32) {
  let quad = round * SLICES + thread % SLICES;
  for (var i = 0u; i < QUERY_LOADS; i++) { // unroll
    let token = tokenOf(work, (i * THREADS + thread) / SLICES);
    (*loaded).queries[i] = queries[(token * QUERY_HEADS + work.head) * HEAD_QUADS + quad];
  }
  loadEntries(loaded, firstBlock, thread / SLICES % TILE_WIDTH, quad);
}

fn loadValues(loaded: ptr<function, Loaded>, firstBlock: u32, round: u32, thread: u32) {
  let keyQuad = round % PASS_ROUNDS * VALUE_SLICES + thread / PASS_WIDTH % VALUE_SLICES;
  loadEntries(loaded, firstBlock + VALUE_BLOCKS, keyQuad, round / PASS_ROUNDS * PASS_WIDTH + thread % PASS_WIDTH);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let work = startWork(group, thread);
  let place = placeInGrid(thread, TILE_WIDTH);
  let firstRow = place.y * ROWS;
  let stagesRight = thread < SLICES * TILE_WIDTH;

  var peaks: array<f32, ROWS>;
  var weights: array<f32, ROWS>;
  var sums: array<array<vec4f, ROWS>, PARTS>;
  for (var row = 0u; row < ROWS; row++) { // unroll
    peaks[row] = LOWEST;
  }

  var nextBlock = tileIndex(work, work.firstTile);
  for (var tile = work.firstTile; tile <= work.lastTile; tile += MAX_SPLITS) {
    let firstBlock = nextBlock;
    nextBlock = tileIndex(work, tile + MAX_SPLITS);
    var loaded: Loaded;
    loadKeys(&loaded, work, firstBlock, 0u, thread);

    // Without the initialiser, Tint zeroes a variable once and not in each iteration.
    var scores = array<vec4f, ROWS>();
    for (var round = 0u; round < KEY_ROUNDS; round++) {
      for (var i = 0u; i < QUERY_LOADS; i++) { // unroll
        stageLeft((i * THREADS + thread) / SLICES, thread % SLICES, loaded.queries[i]);
      }
      if stagesRight {
        stageRight(thread % SLICES, thread / SLICES, transpose(unpackEntries(loaded, thread)));
      }
      if round + 1u < KEY_ROUNDS {
        loadKeys(&loaded, work, firstBlock, round + 1u, thread);
      } else {
        loadValues(&loaded, firstBlock, 0u, thread);
      }
      workgroupBarrier();
      for (var batch = 0u; batch < SLICES / UNROLLED_SLICES; batch++) {
        let first = batch * UNROLLED_SLICES;
        for (var i = 0u; i < UNROLLED_SLICES; i++) { // unroll
          accumulate(&scores, place, first + i, first + i);
        }
      }
      workgroupBarrier();
    }

    for (var row = 0u; row < ROWS; row++) { // unroll
      scores[row] = scoreQuad(work, firstRow + row, tile, place.x, scores[row]);
      if largest(scores[row]) > peaks[row] {
        atomicMax(&rowPeaks[firstRow + row], toOrdered(largest(scores[row])));
      }
    }
    workgroupBarrier();
    for (var row = 0u; row < ROWS; row++) { // unroll
      let peak = fromOrdered(atomicLoad(&rowPeaks[firstRow + row]));
      let decay = exp2(peaks[row] - peak);
      let keyWeights = exp2(scores[row] - peak);
      left[place.y][row * LEFT_STRIDE + place.x] = keyWeights;
      peaks[row] = peak;
      weights[row] = weights[row] * decay + dot(keyWeights, vec4f(1.0));
      for (var part = 0u; part < PARTS; part++) { // unroll
        sums[part][row] *= decay;
      }
    }

    for (var each = 0u; each < PASSES; each++) { // unroll
      for (var round = 0u; round < PASS_ROUNDS; round++) {
        if stagesRight {
          stageRight(thread / TILE_WIDTH, thread % TILE_WIDTH, unpackEntries(loaded, thread));
        }
        if each + 1u < PASSES || round + 1u < PASS_ROUNDS {
          loadValues(&loaded, firstBlock, each * PASS_ROUNDS + round + 1u, thread);
        }
        workgroupBarrier();
        for (var batch = 0u; batch < VALUE_SLICES / UNROLLED_VALUE_SLICES; batch++) {
          let first = batch * UNROLLED_VALUE_SLICES;
          for (var i = 0u; i < UNROLLED_VALUE_SLICES; i++) { // unroll
            for (var part = 0u; part < PASS_PARTS; part++) { // unroll
              var partSums = sums[each * PASS_PARTS + part];
              accumulate(&partSums, place, round * VALUE_SLICES + first + i, (first + i) * PASS_PARTS + part);
              sums[each * PASS_PARTS + part] = partSums;
            }
          }
        }
        workgroupBarrier();
      }
    }
  }

  // Each thread has summed the weights of its own keys only.
  for (var row = 0u; row < ROWS; row++) { // unroll
    left[place.y][row * LEFT_STRIDE + place.x] = vec4f(weights[row]);
  }
  workgroupBarrier();
  for (var row = 0u; row < ROWS; row++) { // unroll
    var weight = 0.0;
    for (var x = 0u; x < TILE_WIDTH; x++) {
      weight += left[place.y][row * LEFT_STRIDE + x].x;
    }
    for (var part = 0u; part < PARTS; part++) { // unroll
      storeResult(work, firstRow + row, part * TILE_WIDTH + place.x, sums[part][row], peaks[row], weight);
    }
  }
}
