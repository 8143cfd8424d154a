// Builds a histogram, by key, of the tokens that earlier filters kept: all in coarse bins or, if FINE, those
// of the coarse bin that holds the cut-off. For top-p (BY_MASS) a token adds its probability relative to its
// coarse bin's edge. That ratio is close to one, so integer atomics lose nothing of a long tail.

var<uniform> step: Step;
var<storage, read> scores: array<f32>;

var<workgroup> bins: array<atomic<u32>, BINS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if skipsStage(row) {
    return;
  }
  let search = &searches[row];
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    let token = tokenAt(group.x, thread, i);
    let key = keyOf(depthOf(scores[row * STRIDE + min(token, VOCABULARY - 1u)], row));
    if token < VOCABULARY && key <= (*search).limit && (!FINE || key / BINS == (*search).bin) {
      let weight = select(1u, u32(round(UNIT * exp(-f32(key % BINS) / KEYS_PER_NAT))), BY_MASS);
      atomicAdd(&bins[select(key / BINS, key % BINS, FINE)], weight);
    }
  }
  workgroupBarrier();
  for (var bin = thread; bin < BINS; bin += THREADS) {
    let weight = atomicLoad(&bins[bin]);
    if weight != 0u {
      atomicAdd(&(*search).histogram[bin], weight);
    }
  }
}
