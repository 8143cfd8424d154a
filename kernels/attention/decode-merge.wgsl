// Merges the splits of decode attention without a dispatch of its own: each workgroup publishes its partial result
// and counts itself, and the last to do so merges them all, in the order of the splits.
//
// WGSL's atomics are relaxed, so the count does not prove that the results are visible. Each word proves that itself:
// it is zero until published, and the merge loads again while it finds a zero. That never waits for another workgroup
// to run, only for stores that were already issued. The merge leaves zeros behind, so all layers share the buffer.

// For each token and head: MAX_SPLITS results of HEAD_SIZE words, their log weights, and the count.
var<storage, read_write> partials: array<atomic<u32>>;
var<storage, read_write> output: array<f32>;

// The outputs of a workgroup's heads. A thread takes every THREADS-th.
const COLUMNS = TILE_HEADS * HEAD_SIZE;
const_assert TILE_HEADS * MAX_SPLITS <= THREADS && MAX_SPLITS % BATCH_SPLITS == 0u;

var<workgroup> finishedSplits: u32;
var<workgroup> logWeights: array<array<f32, MAX_SPLITS>, TILE_HEADS>;

// The words of BATCH_SPLITS splits for each of a thread's columns. Those of splits that have no keys stay zero.
alias Batch = array<array<u32, BATCH_SPLITS>, COLUMN_PASSES>;

fn valueIndex(firstHead: u32, column: u32, split: u32) -> u32 {
  return (firstHead + column / HEAD_SIZE) * HEAD_WORDS + split * HEAD_SIZE + column % HEAD_SIZE;
}

fn logWeightIndex(head: u32, split: u32) -> u32 {
  return head * HEAD_WORDS + MAX_SPLITS * HEAD_SIZE + split;
}

// One column of attention over a split's keys, and the log2 of their softmax weight. Zero is sent as minus zero.
fn publish(firstHead: u32, column: u32, split: u32, value: f32, logWeight: f32) {
  let bits = bitcast<vec2u>(vec2f(value, logWeight));
  let words = select(bits, vec2u(0x80000000u), bits == vec2u());
  atomicStore(&partials[valueIndex(firstHead, column, split)], words.x);
  if column % HEAD_SIZE == 0u {
    atomicStore(&partials[logWeightIndex(firstHead + column / HEAD_SIZE, split)], words.y);
  }
}

// Moves the log weights to workgroup memory. The last threads do so, since they are the likeliest to have no column.
fn takeLogWeights(firstHead: u32, splits: u32, thread: u32) {
  let head = (THREADS - 1u - thread) / MAX_SPLITS;
  let split = (THREADS - 1u - thread) % MAX_SPLITS;
  if head < TILE_HEADS {
    var word = select(bitcast<u32>(f32(LOWEST)), 0u, split < splits);
    while word == 0u {
      word = atomicLoad(&partials[logWeightIndex(firstHead + head, split)]);
    }
    atomicStore(&partials[logWeightIndex(firstHead + head, split)], 0u);
    logWeights[head][split] = bitcast<f32>(word);
  }
}

// Loads the splits from `first` on, of which `count` have keys. Loads and stores are much faster than an exchange.
fn loadBatch(words: ptr<function, Batch>, firstHead: u32, first: u32, count: u32, thread: u32) {
  for (var found = 0u; thread < COLUMNS && found < COLUMN_PASSES * count;) {
    found = 0u;
    for (var each = 0u; each < COLUMN_PASSES; each++) { // unroll
      // Past the last column, a thread repeats its own first, which no other thread clears.
      let column = each * THREADS + thread;
      let index = valueIndex(firstHead, select(thread, column, column < COLUMNS), first);
      for (var i = 0u; i < BATCH_SPLITS; i++) { // unroll
        (*words)[each][i] = atomicLoad(&partials[index + i * HEAD_SIZE]);
      }
    }
    for (var each = 0u; each < COLUMN_PASSES; each++) { // unroll
      for (var i = 0u; i < BATCH_SPLITS; i++) { // unroll
        found += min((*words)[each][i], 1u);
      }
    }
  }
}

fn mergeIfLast(firstHead: u32, splits: u32, thread: u32) {
  let countIndex = logWeightIndex(firstHead, MAX_SPLITS);
  storageBarrier();
  if thread == 0u {
    finishedSplits = atomicAdd(&partials[countIndex], 1u) + 1u;
  }
  if workgroupUniformLoad(&finishedSplits) < splits {
    return;
  }

  takeLogWeights(firstHead, splits, thread);
  // For each column: the highest log weight, and relative to that the weighted sum and the sum of the weights.
  var merged: array<vec3f, COLUMN_PASSES>;
  for (var first = 0u; first < splits; first += BATCH_SPLITS) {
    var words: Batch;
    loadBatch(&words, firstHead, first, min(splits - first, BATCH_SPLITS), thread);
    workgroupBarrier();
    for (var each = 0u; each < COLUMN_PASSES; each++) { // unroll
      let column = each * THREADS + thread;
      if column < COLUMNS {
        let oldPeak = select(merged[each].x, LOWEST, first == 0u);
        var peak = oldPeak;
        for (var i = 0u; i < BATCH_SPLITS; i++) { // unroll
          peak = max(peak, logWeights[column / HEAD_SIZE][first + i]);
        }
        var sums = merged[each].yz * exp2(oldPeak - peak);
        for (var i = 0u; i < BATCH_SPLITS; i++) { // unroll
          let weight = exp2(logWeights[column / HEAD_SIZE][first + i] - peak);
          sums = fma(vec2f(weight), vec2f(bitcast<f32>(words[each][i]), 1.0), sums);
          atomicStore(&partials[valueIndex(firstHead, column, first) + i * HEAD_SIZE], 0u);
        }
        merged[each] = vec3f(peak, sums);
      }
    }
  }
  for (var each = 0u; each < COLUMN_PASSES; each++) { // unroll
    let column = each * THREADS + thread;
    if column < COLUMNS {
      let sink = sinkWeight((firstHead + column / HEAD_SIZE) % QUERY_HEADS, merged[each].x);
      output[firstHead * HEAD_SIZE + column] = merged[each].y / (merged[each].z + sink);
    }
  }
  if thread == 0u {
    atomicStore(&partials[countIndex], 0u);
  }
}
