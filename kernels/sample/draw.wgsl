// The Gumbel-max draw: adds noise to the scores of the tokens that passed the filters, and finds each workgroup's
// argmax. The noise depends only on the seed, the position and the token, so a seed reproduces its reply.

var<uniform> step: Step;
var<storage, read_write> candidates: array<Candidate>;

// The finaliser of MurmurHash3.
fn scramble(value: u32) -> u32 {
  var bits = (value ^ (value >> 16u)) * 0x85ebca6bu;
  bits = (bits ^ (bits >> 13u)) * 0xc2b2ae35u;
  return bits ^ (bits >> 16u);
}

fn gumbel(token: u32, row: u32) -> f32 {
  let seed = settingsOf(row).seed;
  let stream = scramble(scramble(scramble(seed.x) + seed.y) + step.rows[row].position);
  let bits = scramble(scramble(token + 0x9e3779b9u) + stream);
  let chance = min((f32(bits) + 0.5) / 4294967296.0, 0.9999999);
  // Small values of `chance` give the winners, and there log(1 - x) is too imprecise, so its series is used.
  let series = chance * (1.0 + chance * (0.5 + chance / 3.0));
  return -log(select(-log(1.0 - chance), series, chance < 0.02));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if !needs(row, STAGE) {
    return;
  }
  var depths: array<f32, PER_THREAD>;
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    depths[i] = depthOf(tokenAt(group.x, thread, i), row);
  }
  var limit = LAST_KEY;
  if needs(row, TOP_K | TOP_P) {
    limit = min(searches[row].limit, lastKeptKey(row, thread, needs(row, TOP_P)));
  }
  var best = NO_CANDIDATE;
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    let token = tokenAt(group.x, thread, i);
    let depth = depths[i];
    if token < VOCABULARY && keyOf(depth) <= limit && depth <= settingsOf(row).maxDepth {
      best = better(best, Candidate(gumbel(token, row) - depth, token));
    }
  }
  best = workgroupBest(best);
  let index = row * CANDIDATES + group.x;
  if thread == 0u && candidates[index].token != NOT_FINITE.token {
    candidates[index] = best;
  }
}
