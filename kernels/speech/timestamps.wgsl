// Whisper's rules for the next token, applied to a row's logits in place. They run on the GPU so that decode steps
// queue up with no round trip between them. A row has one workgroup.
//
// A transcript is a list of segments, each "<start> text <end>", whose times never go back.

// One for each slot of cross attention, so that it outlasts a preemption.
struct Transcript {
  promptLength: u32,
  // For each position: the last timestamp up to there, if any, and IS_TIMESTAMP if that is the position's own token.
  marks: array<u32, CONTEXT_LENGTH>,
}

var<uniform> step: Step;
var<storage, read> suppressed: array<u32>;
var<storage, read_write> transcripts: array<Transcript>;
var<storage, read_write> logits: array<f32>;

const IS_TIMESTAMP = 0x80000000u;

// The highest logits of text and of timestamps, by `toOrdered`.
var<workgroup> peaks: array<atomic<u32>, 2>;
var<workgroup> masses: array<f32, THREADS>;

// Text from `firstText` on is allowed, with the end token, and timestamps from `firstTime` up to `endTime`.
struct Allowed {
  firstText: u32,
  firstTime: u32,
  endTime: u32,
}

fn allowedAfter(row: Row, thread: u32) -> Allowed {
  let promptLength = transcripts[row.state].promptLength;
  if row.position < promptLength {
    return Allowed(FIRST_TIMESTAMP, FIRST_TIMESTAMP, min(FIRST_TIMESTAMP + MAX_FIRST_TIME + 1u, VOCABULARY));
  }
  let token = step.feeds[row.sequence].token;
  let isTimestamp = token >= FIRST_TIMESTAMP;
  let before = select(transcripts[row.state].marks[row.position - 1u], IS_TIMESTAMP, row.position == promptLength);
  let time = select(before & ~IS_TIMESTAMP, token, isTimestamp);
  if thread == 0u {
    transcripts[row.state].marks[row.position] = time | select(0u, IS_TIMESTAMP, isTimestamp);
  }
  if !isTimestamp {
    return Allowed(0u, time + 1u, VOCABULARY);
  }
  // A start is followed by text. An end is followed by the next start, or by the end token.
  if (before & IS_TIMESTAMP) != 0u {
    return Allowed(0u, VOCABULARY, VOCABULARY);
  }
  return Allowed(END_TOKEN, time, VOCABULARY);
}

fn highest(first: u32, end: u32, thread: u32) -> u32 {
  var peak = LOWEST;
  for (var index = first + thread; index < end; index += RUN * THREADS) {
    for (var i = 0u; i < RUN; i++) { // unroll
      peak = max(peak, logits[min(index + i * THREADS, end - 1u)]);
    }
  }
  return toOrdered(peak);
}

fn forbid(first: u32, end: u32, thread: u32) {
  for (var index = first + thread; index < end; index += THREADS) {
    logits[index] = LOWEST;
  }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
  let first = group.y * STRIDE;
  let allowed = allowedAfter(step.rows[group.y], thread);
  let times = first + min(vec2u(allowed.firstTime, allowed.endTime), vec2u(VOCABULARY));
  for (var i = thread; i < SUPPRESSED; i += THREADS) {
    logits[first + suppressed[i]] = LOWEST;
  }
  storageBarrier();
  atomicMax(&peaks[0], highest(first + allowed.firstText, first + FIRST_TIMESTAMP, thread));
  atomicMax(&peaks[1], highest(times.x, times.y, thread));
  workgroupBarrier();

  // If the timestamps together are likelier than any one token of text, one of them comes next.
  let timePeak = fromOrdered(atomicLoad(&peaks[1]));
  var mass = 0.0;
  for (var index = times.x + thread; index < times.y; index += THREADS) {
    mass += exp(logits[index] - timePeak);
  }
  masses[thread] = mass;
  workgroupBarrier();
  storageBarrier();
  mass = 1e-30;
  for (var i = 0u; i < THREADS; i++) {
    mass += masses[i];
  }
  let takesTime = timePeak + log(mass) > fromOrdered(atomicLoad(&peaks[0]));
  forbid(first, first + select(allowed.firstText, FIRST_TIMESTAMP, takesTime), thread);
  forbid(first + FIRST_TIMESTAMP, times.x, thread);
  forbid(times.y, first + VOCABULARY, thread);
}
