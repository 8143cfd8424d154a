// Prompt lookup: finds the place in a sequence's text that best matches its last tokens, and fills the rows of a
// draft with what follows there. The first row of a draft has a workgroup. src/generation/speculation/lookup.ts makes
// the same choice on the host.

// A rank's low 24 bits hold twice a source's distance from the expected one, so a text may have 2^23 tokens.
const DISTANCES = 1u << 24u;

// The best `rankOf`.
var<workgroup> bestRank: atomic<u32>;

// Orders sources by their match, then those in the prediction first, then by how close they are to `expected`.
fn rankOf(sequence: u32, source: u32, end: u32, expected: u32) -> u32 {
  var score = 0u;
  for (var back = 0u; back < MATCH_TOKENS; back++) { // unroll
    let isSame = texts[sequence].tokens[source - 1u - back] == texts[sequence].tokens[end - 1u - back];
    score += select(0u, MATCH_WEIGHTS[back], isSame);
  }
  let distance = select(2u * (source - expected), 2u * (expected - source) - 1u, source < expected);
  return (2u * score + u32(source < TEXT_START)) * DISTANCES + (DISTANCES - 1u - distance);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let row = group.y;
  let width = step.rows[row].width;
  let sequence = step.rows[row].sequence;
  let feed = step.feeds[sequence];
  let end = TEXT_START + feed.position + 1u;
  // Where the last draft's source has got to. It is a candidate even after a miss, since edits often swap one token.
  let expected = end - texts[sequence].lag;
  if width > 1u {
    for (var source = texts[sequence].first + thread; source < end; source += THREADS) {
      if source == expected || texts[sequence].tokens[source - 1u] == feed.token {
        atomicMax(&bestRank, rankOf(sequence, source, end, expected));
      }
    }
  }
  workgroupBarrier();
  storageBarrier();
  if thread < width {
    step.rows[row + thread].position = feed.position + thread;
  }
  if thread > 0u && thread < width {
    let distance = ~atomicLoad(&bestRank) % DISTANCES;
    let source = select(expected + distance / 2u, expected - (distance + 1u) / 2u, distance % 2u == 1u);
    // A draft that reaches the text's end repeats itself.
    step.rows[row + thread].guess = texts[sequence].tokens[source + (thread - 1u) % (end - source)];
    if thread == 1u {
      texts[sequence].lag = end - source;
    }
  }
}
