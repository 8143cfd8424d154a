// Flash decoding: attention for single tokens, split over the keys so that a few heads still fill the GPU. A
// workgroup takes one token's query head and every MAX_SPLITS-th tile of keys. Each row of HEAD_BLOCKS threads takes
// four keys of a tile and keeps an online softmax. The rows are merged at the end, and merge.wgsl merges the
// workgroups. The kernel is bound by latency, instruction fetch included, so its code is kept short.
//
// If STORES, the new token's Q, K and V come straight from the projection. Every workgroup applies their norm
// and RoPE for itself, and one writes K and V to the KV cache.

var<storage, read_write> cache: array<Entry>;
var<storage, read_write> partials: array<vec4f>;

// Each thread's term of its row's four dot products.
var<workgroup> terms: array<array<array<f32, HEAD_BLOCKS>, 4>, ROWS>;
var<workgroup> rowDots: array<array<f32, 4>, ROWS>;
var<workgroup> sharedQuery: array<mat2x4f, HEAD_BLOCKS>;
var<workgroup> newEntry: array<array<Entry, HEAD_BLOCKS>, 2>;
var<workgroup> rowStates: array<vec2f, ROWS>;
var<workgroup> rowSums: array<array<vec4f, HEAD_QUADS>, ROWS>;

fn sumTerms(row: u32, index: u32) -> f32 {
  var sum = 0.0;
  for (var block = 0u; block < HEAD_BLOCKS; block++) {
    sum += terms[row][index][block];
  }
  return sum;
}

// Applies the norm and RoPE to the new token: row 0 takes the query, row 1 the key and row 2 the value.
fn finishNewHeads(token: u32, queryHead: u32, row: u32, block: u32, writes: bool) {
  let cacheHead = queryHead / GROUP + (min(row, 2u) - 1u) * KEY_HEADS;
  let head = select(queryHead, QUERY_HEADS + cacheHead, STORES && row > 0u);
  var loaded = loadHead(token, head, block);
  if HAS_NORM {
    terms[row][0][block] = loaded.squares;
    workgroupBarrier();
    loaded.values *= normFactor(head, sumTerms(row, 0u));
  }
  if row == 0u {
    sharedQuery[block] = loaded.values;
  } else if STORES && row <= 2u {
    let entry = packEntry(loaded.values);
    newEntry[row - 1u][block] = entry;
    if writes {
      cache[keyIndex(rowOf(token).sequence, rowOf(token).position, cacheHead) + block] = entry;
    }
  }
  workgroupBarrier();
}

@compute @workgroup_size(HEAD_BLOCKS, ROWS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
  let block = local.x;
  let row = local.y;
  let head = group.x;
  let token = group.z;
  let sequence = rowOf(token).sequence;
  let position = rowOf(token).position;
  let firstKey = windowStart(position) + group.y * TILE_KEYS;
  // The grid has the splits of the step's longest sequence.
  if firstKey > position {
    return;
  }

  var peak = LOWEST;
  var weight = 0.0;
  var sums: mat2x4f;
  for (var start = firstKey; start <= position; start += MAX_SPLITS * TILE_KEYS) {
    let positions = start + 4u * row + vec4u(0u, 1u, 2u, 3u);
    var keys: array<Entry, 4>;
    var values: array<Entry, 4>;
    for (var i = 0u; i < 4u; i++) { // unroll
      let index = keyIndex(sequence, min(positions[i], position), head / GROUP) + block;
      keys[i] = cache[index];
      values[i] = cache[index + VALUE_BLOCKS];
    }
    // Placed after the first loads from the KV cache, to hide their latency.
    if start == firstKey {
      finishNewHeads(token, head, row, block, head % GROUP == 0u && group.y == 0u);
    }
    let query = sharedQuery[block];
    for (var i = 0u; i < 4u; i++) { // unroll
      // The new token's slot may not be written yet.
      if STORES && positions[i] >= position {
        keys[i] = newEntry[0][block];
        values[i] = newEntry[1][block];
      }
      terms[row][i][block] = dotEight(query, unpackEntry(keys[i]));
    }
    workgroupBarrier();
    for (var i = block; i < 4u; i += HEAD_BLOCKS) {
      rowDots[row][i] = sumTerms(row, i);
    }
    workgroupBarrier();

    let dots = rowDots[row];
    let scores = toScores(vec4f(dots[0], dots[1], dots[2], dots[3]), positions, position, head);
    let newPeak = max(peak, largest(scores));
    let decay = exp2(peak - newPeak);
    let keyWeights = exp2(scores - newPeak);
    peak = newPeak;
    weight = weight * decay + dot(keyWeights, vec4f(1.0));
    sums *= decay;
    for (var i = 0u; i < 4u; i++) { // unroll
      sums += keyWeights[i] * unpackEntry(values[i]);
    }
  }

  rowSums[row][2u * block] = sums[0];
  rowSums[row][2u * block + 1u] = sums[1];
  if block == 0u {
    rowStates[row] = vec2f(peak, weight);
  }
  workgroupBarrier();
  let quad = row * HEAD_BLOCKS + block;
  if quad < HEAD_QUADS {
    var joined = NO_KEYS;
    for (var i = 0u; i < ROWS; i++) {
      joined.peak = max(joined.peak, rowStates[i].x);
    }
    for (var i = 0u; i < ROWS; i++) {
      let factor = exp2(rowStates[i].x - joined.peak);
      joined.weight += factor * rowStates[i].y;
      joined.sum += factor * rowSums[i][quad];
    }
    let first = partialIndex(token * QUERY_HEADS + head, group.y);
    partials[first + quad] = joined.sum;
    if quad == 0u {
      partials[first + HEAD_QUADS] = vec4f(joined.peak, joined.weight, 0.0, 0.0);
    }
  }
}
