// Finds the first bin at which the histogram's prefix sum reaches top-k's count or top-p's mass, and clears
// the histogram. A row has one workgroup, and each thread takes RUN consecutive bins.

var<uniform> step: Step;

const RUN = BINS / THREADS;
const TEAM = 16u;

var<workgroup> runSums: array<f32, THREADS>;
var<workgroup> teamSums: array<f32, THREADS / TEAM>;
// Counted from the last bin, so that the initial zero keeps every token if rounding lets no bin reach the goal.
var<workgroup> binsDropped: atomic<u32>;

fn binMass(bin: u32, row: u32) -> f32 {
  let weight = f32(atomicExchange(&searches[row].histogram[bin], 0u));
  return select(weight, weight * edgeMass(select(bin, searches[row].bin, FINE)), BY_MASS);
}

fn edgeMass(coarseBin: u32) -> f32 {
  return exp(-f32(coarseBin * BINS) / KEYS_PER_NAT);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if skipsStage(row) {
    return;
  }
  let settings = settingsOf(row);
  var masses: array<f32, RUN>;
  var runSum = 0.0;
  for (var i = 0u; i < RUN; i++) {
    masses[i] = binMass(thread * RUN + i, row);
    runSum += masses[i];
  }
  runSums[thread] = runSum;
  workgroupBarrier();
  var before = 0.0;
  for (var i = 0u; i < TEAM; i++) {
    before += select(0.0, runSums[thread / TEAM * TEAM + i], i < thread % TEAM);
  }
  if thread % TEAM == TEAM - 1u {
    teamSums[thread / TEAM] = before + runSum;
  }
  workgroupBarrier();
  var whole = 0.0;
  for (var team = 0u; team < THREADS / TEAM; team++) {
    before += select(0.0, teamSums[team], team < thread / TEAM);
    whole += teamSums[team];
  }

  let goal = select(select(settings.topK, settings.topP * whole, BY_MASS), searches[row].remaining, FINE);
  var bin = thread * RUN;
  var reached = false;
  for (var i = 0u; i < RUN; i++) {
    reached = reached || before + masses[i] >= goal;
    if !reached && i < RUN - 1u {
      before += masses[i];
      bin++;
    }
  }
  if reached {
    atomicMax(&binsDropped, BINS - 1u - bin);
  }
  workgroupBarrier();
  storageBarrier();
  if bin == BINS - 1u - atomicLoad(&binsDropped) {
    if FINE {
      searches[row].limit = min(searches[row].limit, searches[row].bin * BINS + bin);
    } else {
      searches[row].bin = bin;
      searches[row].remaining = goal - before;
    }
  }
}
