// What the sampler's kernels share. Nothing is sorted: top-k and top-p each find a cut-off with a coarse and
// then a fine histogram (radix select), and the Gumbel-max trick draws the token exactly. A workgroup's y is
// the row, which returns at once from a stage that only other rows need.

struct Settings {
  seed: vec2u,
  inverseTemperature: f32,
  topK: f32,
  topP: f32,
  // The greatest depth that min-p allows.
  maxDepth: f32,
  repetitionPenalty: f32,
  frequencyPenalty: f32,
  presencePenalty: f32,
  hasPenalties: u32,
  hasBias: u32,
  hasMask: u32,
  topLogprobs: u32,
  // A bit for each stage that the request needs.
  @size(12) stages: u32,
}

// The bin that holds a cut-off, and how much of it is to be kept.
struct Cut {
  bin: u32,
  remaining: f32,
}

struct Search {
  // The highest score, encoded by `toOrdered`.
  peak: atomic<u32>,
  // The greatest key that the filters before the last one keep.
  limit: u32,
  // In the coarse histograms, of top-k and of top-p.
  cuts: array<Cut, 2>,
  histograms: array<atomic<u32>, 4u * BINS>,
}

// Where each histogram starts. Top-p's fine one follows top-k's.
const COARSE_COUNTS = 0u;
const COARSE_MASSES = BINS;
const FINE_COUNTS = 2u * BINS;

var<uniform> allSettings: array<Settings, MAX_CONCURRENCY>;
var<storage, read_write> searches: array<Search>;

fn settingsOf(row: u32) -> Settings {
  return allSettings[step.rows[row].sequence];
}

fn needs(row: u32, stage: u32) -> bool {
  return (settingsOf(row).stages & stage) != 0u;
}

// A token's depth is how far its log-probability lies below the peak, and its key is the depth in fixed
// point. Two levels of BINS bins span 32 nats, and deeper tokens are too unlikely ever to be drawn.
const BINS = 2048u;
const LAST_KEY = BINS * BINS - 1u;
const KEYS_PER_NAT = 131072.0;
// The mass of a token at its coarse bin's edge. A vocabulary of 2^20 cannot overflow a bin.
const UNIT = 4095.0;
// Beats every real candidate, so that a logit that is not finite becomes an error and never a token.
const NOT_FINITE = Candidate(3e38, 0xffffffffu);
const NO_CANDIDATE = Candidate(-3e38, 0u);

fn keyOf(depth: f32) -> u32 {
  return u32(min(depth * KEYS_PER_NAT, f32(BINS * BINS)));
}

fn massOf(fineBin: u32) -> u32 {
  return u32(round(UNIT * exp(-f32(fineBin) / KEYS_PER_NAT)));
}

// A workgroup takes THREADS * PER_THREAD tokens.
fn tokenAt(group: u32, thread: u32, i: u32) -> u32 {
  return (group * PER_THREAD + i) * THREADS + thread;
}

var<workgroup> bestScore: atomic<u32>;
var<workgroup> bestToken: atomic<u32>;

fn better(a: Candidate, b: Candidate) -> Candidate {
  let takeB = b.score > a.score || (b.score == a.score && b.token < a.token);
  return Candidate(select(a.score, b.score, takeB), select(a.token, b.token, takeB));
}

// The workgroup's best candidate. The lowest token wins a tie, as in PyTorch's argmax.
fn workgroupBest(own: Candidate) -> Candidate {
  atomicMax(&bestScore, toOrdered(own.score));
  workgroupBarrier();
  let best = atomicLoad(&bestScore);
  if toOrdered(own.score) == best {
    atomicMax(&bestToken, ~own.token);
  }
  workgroupBarrier();
  return Candidate(fromOrdered(best), ~atomicLoad(&bestToken));
}
