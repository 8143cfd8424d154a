// Applies the logit bias, the penalties and the grammar's mask to the logits, and finds each workgroup's argmax. It
// also clears the filters' histograms.

var<uniform> step: Step;
var<storage, read> logits: array<f32>;
var<storage, read> bias: array<f32>;
var<storage, read> history: array<u32>;
// A bit for each token that is allowed.
var<storage, read> mask: array<u32>;
var<storage, read_write> scores: array<f32>;
var<storage, read_write> candidates: array<Candidate>;

// Lower than any clamped score.
const MASKED = 2.0 * LOWEST;

fn adjusted(logit: f32, token: u32, row: u32) -> f32 {
  let settings = settingsOf(row);
  let index = step.rows[row].sequence * STRIDE + token;
  var score = logit;
  if settings.hasBias != 0u {
    score += bias[index];
  }
  if settings.hasPenalties != 0u {
    var entry = history[index] & ~FREEZES;
    // A row of a draft follows the guesses up to its own, which are not in the history yet.
    for (var back = 0u; back < step.rows[row].draftIndex; back++) {
      entry += u32(step.rows[row - back].guess == token);
    }
    if entry != 0u {
      score = select(score / settings.repetitionPenalty, score * settings.repetitionPenalty, score < 0.0);
      let uses = f32(entry & USES);
      score -= uses * settings.frequencyPenalty + min(uses, 1.0) * settings.presencePenalty;
    }
  }
  if settings.hasMask != 0u && ((mask[step.rows[row].sequence * MASK_WORDS + token / 32u] >> (token % 32u)) & 1u) == 0u {
    return MASKED;
  }
  return clamp(score, LOWEST, -LOWEST);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  if needs(row, TOP_K | TOP_P) {
    for (var bin = group.x * THREADS + thread; bin < 4u * BINS; bin += CANDIDATES * THREADS) {
      atomicStore(&searches[row].histograms[bin], 0u);
    }
  }
  var best = NO_CANDIDATE;
  for (var i = 0u; i < PER_THREAD; i++) { // unroll
    let token = tokenAt(group.x, thread, i);
    if token < VOCABULARY {
      let logit = logits[row * STRIDE + token];
      let score = adjusted(logit, token, row);
      if needs(row, DRAW) {
        scores[row * STRIDE + token] = score;
      }
      best = better(best, Candidate(score, token));
      if !isFinite(vec4f(logit)).x {
        best = NOT_FINITE;
      }
    }
  }
  best = workgroupBest(best);
  if thread == 0u {
    candidates[row * CANDIDATES + group.x] = best;
    atomicMax(&searches[row].peak, toOrdered(best.score));
  }
}
