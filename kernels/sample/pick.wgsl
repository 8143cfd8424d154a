// Ends a decode step: picks the best candidate, records it for the host, and makes it the next step's input.

var<storage, read> candidates: array<Candidate>;
var<storage, read_write> step: Step;
var<storage, read_write> tokens: array<u32>;
var<storage, read_write> history: array<u32>;
var<storage, read_write> picked: Picked;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
  var best = NO_CANDIDATE;
  for (var i = thread; i < CANDIDATES; i += THREADS) {
    best = better(best, candidates[i]);
  }
  let token = workgroupBest(best).token;
  if thread == 0u {
    picked.tokens[step.position % PICKED_SLOTS] = token;
    tokens[0] = token;
    let entry = history[min(token, VOCABULARY - 1u)];
    history[min(token, VOCABULARY - 1u)] = entry + 1u;
    // After an end token, the steps that are already queued must leave the recurrent state unchanged.
    if (entry & FREEZES) != 0u {
      step.frozen = 1u;
    }
    step.position++;
    atomicStore(&search.peak, 0u);
  }
}
