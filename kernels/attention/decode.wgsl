// Attention for one token, split over the keys so that a few heads still fill the GPU. A workgroup takes
// HEADS query heads of one key head, and every MAX_SPLITS-th tile of keys. In it, a row of HEAD_BLOCKS
// threads takes four keys of each tile and keeps a running softmax; the rows are joined at the end, and
// merge.wgsl joins the workgroups.
//
// If STORES, the new token's heads come straight from the projections. Every workgroup finishes them for
// itself, and one writes the key and value to the cache.

var<storage, read_write> cache: array<vec4u>;
var<storage, read_write> partials: array<vec4f>;

const THREADS = HEAD_BLOCKS * ROWS;
const TILE_KEYS = 4u * ROWS;

var<workgroup> shares: array<array<vec4f, THREADS>, 2u * HEADS>;
var<workgroup> rowStates: array<array<vec2f, ROWS>, HEADS>;

struct Entries {
  keys: array<vec4u, 4>,
  values: array<vec4u, 4>,
}

fn loadEntries(first: u32, head: u32, block: u32) -> Entries {
  var entries: Entries;
  for (var i = 0u; i < 4u; i++) { // unroll
    let index = keyIndex(min(first + i, step.position), head) + block;
    entries.keys[i] = cache[index];
    entries.values[i] = cache[index + VALUE_BLOCKS];
  }
  return entries;
}

fn sumOverRow(plane: u32, row: u32) -> vec4f {
  var sum = vec4f();
  for (var block = 0u; block < HEAD_BLOCKS; block++) { // unroll
    sum += shares[plane][row * HEAD_BLOCKS + block];
  }
  return sum;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let block = thread % HEAD_BLOCKS;
  let row = thread / HEAD_BLOCKS;
  let firstHead = group.x * HEADS;
  let keyHead = firstHead / GROUP;
  let position = step.position;
  let firstKey = windowStart(position) + group.y * TILE_KEYS;
  var next = loadEntries(firstKey + 4u * row, keyHead, block);

  var query: array<mat2x4f, HEADS>;
  let key = loadKey(0u, keyHead, block);
  let newValue = packEight(loadValue(0u, keyHead, block));
  for (var h = 0u; h < HEADS; h++) { // unroll
    let loaded = loadQuery(0u, firstHead + h, block);
    query[h] = loaded.values;
    if HAS_NORM {
      shares[HEADS + h][thread] = vec4f(loaded.squares, key.squares, 0.0, 0.0);
    }
  }
  var keyFactor = 1.0;
  if HAS_NORM {
    workgroupBarrier();
    for (var h = 0u; h < HEADS; h++) { // unroll
      let squares = sumOverRow(HEADS + h, 0u);
      query[h] *= normFactor(squares.x);
      keyFactor = normFactor(squares.y);
    }
  }
  let newKey = packEight(key.values * keyFactor);
  if STORES && firstHead % GROUP == 0u && group.y == 0u && row == 0u {
    cache[keyIndex(position, keyHead) + block] = newKey;
    cache[keyIndex(position, keyHead) + block + VALUE_BLOCKS] = newValue;
  }

  var peaks: array<f32, HEADS>;
  var weights: array<f32, HEADS>;
  var sums: array<mat2x4f, HEADS>;
  for (var h = 0u; h < HEADS; h++) { // unroll
    peaks[h] = LOWEST;
  }
  for (var start = firstKey; start <= position; start += MAX_SPLITS * TILE_KEYS) {
    let positions = start + 4u * row + vec4u(0u, 1u, 2u, 3u);
    var entries = next;
    if start + MAX_SPLITS * TILE_KEYS <= position {
      next = loadEntries(positions.x + MAX_SPLITS * TILE_KEYS, keyHead, block);
    }
    var dots: array<vec4f, HEADS>;
    for (var i = 0u; i < 4u; i++) { // unroll
      // The new token's slot may not be written yet.
      if STORES && positions[i] >= position {
        entries.keys[i] = newKey;
        entries.values[i] = newValue;
      }
      for (var h = 0u; h < HEADS; h++) { // unroll
        dots[h][i] = dotEight(query[h], unpackEight(entries.keys[i]));
      }
    }
    for (var h = 0u; h < HEADS; h++) { // unroll
      shares[h][thread] = dots[h];
    }
    workgroupBarrier();
    for (var h = 0u; h < HEADS; h++) { // unroll
      let scores = toScores(sumOverRow(h, row), positions, position);
      let peak = max(peaks[h], largest(scores));
      let decay = exp2(peaks[h] - peak);
      let keyWeights = exp2(scores - peak);
      peaks[h] = peak;
      weights[h] = weights[h] * decay + dot(keyWeights, vec4f(1.0));
      sums[h] *= decay;
      for (var i = 0u; i < 4u; i++) { // unroll
        sums[h] += keyWeights[i] * unpackEight(entries.values[i]);
      }
    }
    workgroupBarrier();
  }

  for (var h = 0u; h < HEADS; h++) { // unroll
    shares[2u * h][thread] = sums[h][0];
    shares[2u * h + 1u][thread] = sums[h][1];
    if block == 0u {
      rowStates[h][row] = vec2f(peaks[h], weights[h]);
    }
  }
  workgroupBarrier();
  for (var task = thread; task < HEADS * HEAD_QUADS; task += THREADS) {
    let h = task / HEAD_QUADS;
    let quad = task % HEAD_QUADS;
    var joined = NO_KEYS;
    for (var i = 0u; i < ROWS; i++) { // unroll
      let state = rowStates[h][i];
      joined = join(joined, Partial(state.x, state.y, shares[2u * h + quad % 2u][i * HEAD_BLOCKS + quad / 2u]));
    }
    let first = partialIndex(firstHead + h, group.y);
    partials[first + quad] = joined.sum;
    if quad == 0u {
      partials[first + HEAD_QUADS] = vec4f(joined.peak, joined.weight, 0.0, 0.0);
    }
  }
}
