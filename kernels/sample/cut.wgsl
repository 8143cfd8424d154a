// Finds the first bin at which a histogram's prefix sum reaches top-k's count or top-p's mass. Every workgroup that
// needs the result works it out for itself, which is quicker than a dispatch for it. A thread takes RUN consecutive bins.

const TEAM = 16u;

alias Run = array<f32, RUN>;

var<workgroup> runSums: array<f32, THREADS>;
var<workgroup> teamSums: array<f32, THREADS / TEAM>;
// Counted from the last bin, so that zero keeps every token if rounding lets no bin reach the goal.
var<workgroup> binsDropped: atomic<u32>;
var<workgroup> foundCut: Cut;

fn loadRun(row: u32, histogram: u32, thread: u32) -> Run {
  var run: Run;
  for (var i = 0u; i < RUN; i++) {
    run[i] = f32(atomicLoad(&searches[row].histograms[histogram + thread * RUN + i]));
  }
  return run;
}

fn edgeMass(coarseBin: u32) -> f32 {
  return exp(-f32(coarseBin * BINS) / KEYS_PER_NAT);
}

// The goal is `amount`, and `share` of the histogram's sum.
fn findCut(run: ptr<function, Run>, thread: u32, amount: f32, share: f32) -> Cut {
  var runSum = 0.0;
  for (var i = 0u; i < RUN; i++) {
    runSum += (*run)[i];
  }
  runSums[thread] = runSum;
  atomicStore(&binsDropped, 0u);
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

  let goal = amount + share * whole;
  var bin = thread * RUN;
  var reached = false;
  for (var i = 0u; i < RUN; i++) {
    reached = reached || before + (*run)[i] >= goal;
    if !reached && i < RUN - 1u {
      before += (*run)[i];
      bin++;
    }
  }
  if reached {
    atomicMax(&binsDropped, BINS - 1u - bin);
  }
  workgroupBarrier();
  if bin == BINS - 1u - atomicLoad(&binsDropped) {
    foundCut = Cut(bin, goal - before);
  }
  workgroupBarrier();
  return foundCut;
}

// The greatest key that a filter keeps, from its fine histogram.
fn lastKeptKey(row: u32, thread: u32, byMass: bool) -> u32 {
  let coarse = searches[row].cuts[u32(byMass)];
  var run = loadRun(row, FINE_COUNTS + u32(byMass) * BINS, thread);
  for (var i = 0u; i < RUN; i++) {
    run[i] *= select(1.0, f32(massOf(thread * RUN + i)) * edgeMass(coarse.bin), byMass);
  }
  return coarse.bin * BINS + findCut(&run, thread, coarse.remaining, 0.0).bin;
}
