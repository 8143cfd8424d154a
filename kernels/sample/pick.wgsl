// Ends a decode step: picks the best candidate, records it for the host, and makes it the next step's input.

var<storage, read> candidates: array<Candidate>;
var<storage, read_write> step: Step;
var<storage, read_write> history: array<u32>;
var<storage, read_write> picked: Picked;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  var best = NO_CANDIDATE;
  for (var i = thread; i < CANDIDATES; i += THREADS) {
    best = better(best, candidates[row * CANDIDATES + i]);
  }
  let token = workgroupBest(best).token;
  if thread == 0u {
    let sequence = step.rows[row].sequence;
    picked.tokens[step.rows[row].pick] = token;
    step.feeds[sequence].token = token;
    let index = sequence * STRIDE + min(token, VOCABULARY - 1u);
    let entry = history[index];
    history[index] = entry + 1u;
    if (entry & FREEZES) != 0u {
      step.feeds[sequence].frozen = 1u;
    }
    step.rows[row].position++;
    step.rows[row].pick++;
    atomicStore(&searches[row].peak, 0u);
  }
}
