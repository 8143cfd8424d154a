// Records the log-probabilities of the token just picked and of the likeliest ones, from the raw logits.
// A row has one workgroup. A thread owns every THREADS-th token and offers the best of them that is not yet ranked.

var<uniform> step: Step;
var<storage, read> logits: array<f32>;
var<storage, read_write> picked: Picked;

var<workgroup> masses: array<f32, THREADS>;

// `workgroupBest`, with its atomics reset for the next call.
fn takeBest(own: Candidate, thread: u32) -> Candidate {
  let winner = workgroupBest(own);
  workgroupBarrier();
  if thread == 0u {
    atomicStore(&bestScore, 0u);
    atomicStore(&bestToken, 0u);
  }
  workgroupBarrier();
  return winner;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if !needs(row, STAGE) {
    return;
  }
  let first = row * STRIDE;
  var offer = NO_CANDIDATE;
  for (var token = thread; token < VOCABULARY; token += THREADS) {
    offer = better(offer, Candidate(logits[first + token], token));
  }
  let peak = takeBest(offer, thread).score;
  var mass = 0.0;
  for (var token = thread; token < VOCABULARY; token += THREADS) {
    mass += exp(logits[first + token] - peak);
  }
  masses[thread] = mass;
  workgroupBarrier();

  let slot = step.rows[row].pick - 1u;
  var logMass = 0.0;
  if thread == 0u {
    var whole = 0.0;
    for (var i = 0u; i < THREADS; i++) {
      whole += masses[i];
    }
    // The sum is at least one, the peak's own term, but a GPU's log(1) may come out below zero.
    logMass = max(log(whole), 0.0);
    let token = min(picked.tokens[slot], VOCABULARY - 1u);
    picked.logprobs[slot][0] = Candidate(logits[first + token] - peak - logMass, token);
  }

  for (var rank = 1u; rank <= settingsOf(row).topLogprobs; rank++) {
    let winner = takeBest(offer, thread);
    if thread == 0u {
      picked.logprobs[slot][rank] = Candidate(winner.score - peak - logMass, winner.token);
    }
    // All threads search the tokens of the winner's thread for that thread's next offer.
    let owner = winner.token % THREADS;
    var next = NO_CANDIDATE;
    for (var token = owner + thread * THREADS; token < VOCABULARY; token += THREADS * THREADS) {
      let candidate = Candidate(logits[first + token], token);
      if better(candidate, winner).token != token {
        next = better(next, candidate);
      }
    }
    next = takeBest(next, thread);
    if thread == owner {
      offer = next;
    }
  }
}
