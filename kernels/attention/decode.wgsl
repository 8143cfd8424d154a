// Flash decoding: attention for single tokens, split over the keys so that a few heads still fill the GPU. A
// workgroup takes every MAX_SPLITS-th tile of keys, and reads it once for TILE_HEADS query heads of a group. Each row
// of HEAD_BLOCKS threads takes ROW_KEYS keys of the tile. The rows are added up at the end, and decode-merge.wgsl
// merges the workgroups. The kernel is bound by latency, instruction fetch included, so its code is kept short.
//
// If STORES, the new token's Q, K and V come straight from the projection. Every workgroup applies their norm
// and RoPE for itself, and one writes K and V to the KV cache.

var<storage, read_write> cache: array<Entry>;

const THREADS = ROWS * HEAD_BLOCKS;
const TILE_KEYS = ROWS * ROW_KEYS;
// The queries, and then the new key and value.
const NEW_HEADS = TILE_HEADS + 2u * u32(STORES);
const KEY = TILE_HEADS * u32(STORES);
const VALUE = NEW_HEADS - 1u;
const_assert NEW_HEADS <= ROWS && ROW_KEYS <= 8u;

var<workgroup> newHeads: array<array<mat2x4f, HEAD_BLOCKS>, NEW_HEADS>;
var<workgroup> newSquares: array<array<f32, HEAD_BLOCKS>, NEW_HEADS>;
// For each head and row: in a tile, the threads' terms of each key's dot product; in the end, the weighted sum of the
// values and then of the weights. The padding puts the rows in different banks.
var<workgroup> rowTerms: array<array<array<f32, HEAD_SIZE + ROW_KEYS>, ROWS>, TILE_HEADS>;
var<workgroup> scores: array<array<f32, TILE_KEYS>, TILE_HEADS>;
// The highest score so far, by `toOrdered`.
var<workgroup> peaks: array<atomic<u32>, TILE_HEADS>;

// The head of the projection that is this workgroup's new head number `index`.
fn newHeadAt(firstHead: u32, index: u32) -> u32 {
  let cached = QUERY_HEADS + firstHead / GROUP + u32(index > TILE_HEADS) * KEY_HEADS;
  return select(firstHead + index, cached, index >= TILE_HEADS);
}

fn normedBlock(firstHead: u32, index: u32, block: u32) -> mat2x4f {
  if !HAS_NORM {
    return newHeads[index][block];
  }
  var squares = 0.0;
  for (var i = 0u; i < HEAD_BLOCKS; i++) { // unroll
    squares += newSquares[index][i];
  }
  return newHeads[index][block] * normFactor(newHeadAt(firstHead, index), squares);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let block = thread % HEAD_BLOCKS;
  let row = thread / HEAD_BLOCKS;
  let firstHead = group.x * TILE_HEADS;
  let token = group.z;
  let place = rowOf(token);
  let position = maskPosition(place.position);
  // A row's keys lie in one page.
  let firstKey = windowStart(position) / ROW_KEYS * ROW_KEYS;
  let lastRowKey = position / ROW_KEYS * ROW_KEYS;
  let splits = min((position - firstKey) / TILE_KEYS + 1u, MAX_SPLITS);
  // The grid has the splits of the step's longest sequence.
  if group.y >= splits {
    return;
  }
  var start = firstKey + group.y * TILE_KEYS;
  var index = keyIndex(place, min(start + row * ROW_KEYS, lastRowKey), firstHead / GROUP) + block;
  if row < NEW_HEADS {
    let loaded = loadHead(token, newHeadAt(firstHead, row), block);
    newHeads[row][block] = loaded.values;
    newSquares[row][block] = loaded.squares;
  }

  var oldPeaks: array<f32, TILE_HEADS>;
  var weights: array<f32, TILE_HEADS>;
  var sums: array<mat2x4f, TILE_HEADS>;
  for (var head = 0u; head < TILE_HEADS; head++) { // unroll
    oldPeaks[head] = LOWEST;
  }
  while start <= position {
    // Keys past the token's own repeat it, and are masked.
    let rowKey = start + row * ROW_KEYS;
    let last = position - min(rowKey, lastRowKey);
    var keys: array<Entry, ROW_KEYS>;
    var values: array<Entry, ROW_KEYS>;
    for (var i = 0u; i < ROW_KEYS; i++) { // unroll
      keys[i] = cache[index + min(i, last) * SLOT_BLOCKS];
    }
    for (var i = 0u; i < ROW_KEYS; i++) { // unroll
      values[i] = cache[index + min(i, last) * SLOT_BLOCKS + VALUE_BLOCKS];
    }
    workgroupBarrier();
    // The new token's slot is not written yet.
    if STORES && last < ROW_KEYS {
      let key = packEntry(normedBlock(firstHead, KEY, block));
      var value = newHeads[VALUE][block];
      if VALUE_NORM {
        value = normedBlock(firstHead, VALUE, block);
      }
      let packed = packEntry(value);
      if rowKey == lastRowKey && firstHead % GROUP == 0u {
        cache[index + last * SLOT_BLOCKS] = key;
        cache[index + last * SLOT_BLOCKS + VALUE_BLOCKS] = packed;
      }
      for (var i = 0u; i < ROW_KEYS; i++) { // unroll
        keys[i] = select(keys[i], key, i >= last);
        values[i] = select(values[i], packed, i >= last);
      }
    }
    for (var head = 0u; head < TILE_HEADS; head++) { // unroll
      let query = normedBlock(firstHead, head, block);
      for (var i = 0u; i < ROW_KEYS; i++) { // unroll
        rowTerms[head][row][block * ROW_KEYS + i] = dotEight(query, unpackEntry(keys[i]));
      }
    }
    workgroupBarrier();
    // A thread finishes each score.
    for (var each = 0u; each < SCORE_PASSES; each++) { // unroll
      let head = (each * THREADS + thread) / TILE_KEYS;
      let key = (each * THREADS + thread) % TILE_KEYS;
      if head < TILE_HEADS {
        var sum = 0.0;
        for (var i = 0u; i < HEAD_BLOCKS; i++) { // unroll
          sum += rowTerms[head][key / ROW_KEYS][i * ROW_KEYS + key % ROW_KEYS];
        }
        let score = toScores(vec4f(sum), vec4u(start + key), position, firstHead + head).x;
        scores[head][key] = score;
        atomicMax(&peaks[head], toOrdered(score));
      }
    }
    start += MAX_SPLITS * TILE_KEYS;
    if start <= position {
      index = keyIndex(place, min(start + row * ROW_KEYS, lastRowKey), firstHead / GROUP) + block;
    }
    workgroupBarrier();

    for (var head = 0u; head < TILE_HEADS; head++) { // unroll
      let peak = fromOrdered(atomicLoad(&peaks[head]));
      let decay = exp2(oldPeaks[head] - peak);
      oldPeaks[head] = peak;
      sums[head] *= decay;
      var tileWeight = 0.0;
      for (var i = 0u; i < ROW_KEYS; i++) { // unroll
        let weight = exp2(scores[head][row * ROW_KEYS + i] - peak);
        tileWeight += weight;
        sums[head] = addScaled(sums[head], unpackEntry(values[i]), weight);
      }
      weights[head] = fma(weights[head], decay, tileWeight);
    }
  }

  for (var head = 0u; head < TILE_HEADS; head++) { // unroll
    for (var i = 0u; i < 8u; i++) { // unroll
      rowTerms[head][row][8u * block + i] = sums[head][i / 4u][i % 4u];
    }
    if block == 0u {
      rowTerms[head][row][HEAD_SIZE] = weights[head];
    }
  }
  workgroupBarrier();
  let firstOutput = token * QUERY_HEADS + firstHead;
  for (var each = 0u; each < COLUMN_PASSES; each++) {
    let column = each * THREADS + thread;
    let head = column / HEAD_SIZE;
    if head < TILE_HEADS {
      var total = vec2f();
      for (var i = 0u; i < ROWS; i++) { // unroll
        total += vec2f(rowTerms[head][i][column % HEAD_SIZE], rowTerms[head][i][HEAD_SIZE]);
      }
      let logWeight = fromOrdered(atomicLoad(&peaks[head])) + log2(total.y);
      publish(firstOutput, column, group.y, total.x / total.y, logWeight);
    }
  }
  mergeIfLast(firstOutput, splits, thread);
}
