// Ends a decode step: picks the best candidate, records it for the host, and makes it the next step's input.

var<storage, read> candidates: array<Candidate>;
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
    let place = step.rows[row];
    picked.tokens[place.pick] = token;
    // A row with a guess counts only if accept.wgsl finds the guess right.
    if place.draftIndex == 0u {
      advance(place.sequence, place.position + 1u, token);
    }
    step.rows[row].position++;
    step.rows[row].pick++;
    atomicStore(&searches[row].peak, 0u);
  }
}
