// Builds the coarse histograms of all tokens, by key: their count for top-k, and their mass for top-p. A token's mass
// is its probability relative to its coarse bin's edge. That ratio is close to one, so integer atomics lose nothing of
// a long tail.

var<uniform> step: Step;

// The counts, then the masses. They take all the workgroup memory that WebGPU guarantees.
var<workgroup> bins: array<atomic<u32>, 2u * BINS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if !needs(row, STAGE) {
    return;
  }
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    let token = tokenAt(group.x, thread, i);
    let key = keyOf(depthOf(token, row));
    if token < VOCABULARY && key <= LAST_KEY {
      if needs(row, TOP_K) {
        atomicAdd(&bins[COARSE_COUNTS + key / BINS], 1u);
      }
      if needs(row, TOP_P) {
        atomicAdd(&bins[COARSE_MASSES + key / BINS], massOf(key % BINS));
      }
    }
  }
  workgroupBarrier();
  for (var bin = thread; bin < 2u * BINS; bin += THREADS) {
    let weight = atomicLoad(&bins[bin]);
    if weight != 0u {
      atomicAdd(&searches[row].histograms[bin], weight);
    }
  }
}
