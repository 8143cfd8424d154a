// Finds the coarse bin that holds the cut-off of top-k or, if BY_MASS, of top-p, and counts that bin's tokens in a
// fine histogram. Top-p sees only the tokens that top-k keeps.

var<uniform> step: Step;

// The mass that top-k keeps of its last coarse bin.
var<workgroup> lastMass: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if !needs(row, STAGE) {
    return;
  }
  var keys: array<u32, PER_THREAD>;
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    keys[i] = keyOf(depthOf(tokenAt(group.x, thread, i), row));
  }
  var run = loadRun(row, select(COARSE_COUNTS, COARSE_MASSES, BY_MASS), thread);
  var limit = LAST_KEY;
  if BY_MASS && needs(row, TOP_K) {
    var counts = loadRun(row, FINE_COUNTS, thread);
    limit = lastKeptKey(row, thread, false);
    var mass = 0u;
    for (var i = 0u; i < RUN; i++) {
      mass += select(0u, u32(counts[i]) * massOf(thread * RUN + i), thread * RUN + i <= limit % BINS);
    }
    if mass != 0u {
      atomicAdd(&lastMass, mass);
    }
    workgroupBarrier();
    for (var i = 0u; i < RUN; i++) {
      if thread * RUN + i >= limit / BINS {
        run[i] = select(0.0, f32(atomicLoad(&lastMass)), thread * RUN + i == limit / BINS);
      }
    }
  }
  for (var i = 0u; i < RUN; i++) {
    run[i] *= select(1.0, edgeMass(thread * RUN + i), BY_MASS);
  }
  let settings = settingsOf(row);
  let cut = findCut(&run, thread, select(settings.topK, 0.0, BY_MASS), select(0.0, settings.topP, BY_MASS));
  if group.x == 0u && thread == 0u {
    searches[row].cuts[u32(BY_MASS)] = cut;
    searches[row].limit = limit;
  }
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    if tokenAt(group.x, thread, i) < VOCABULARY && keys[i] <= limit && keys[i] / BINS == cut.bin {
      atomicAdd(&searches[row].histograms[FINE_COUNTS + u32(BY_MASS) * BINS + keys[i] % BINS], 1u);
    }
  }
}
