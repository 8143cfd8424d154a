// A token's place in its sequence. A packed run holds whole sequences one after another, and starts at
// position 0. Any other run leaves `spans` unbound, so that it reads as zeros.

struct Span {
  // The token's sequence: its first token, and the token after its last.
  start: u32,
  end: u32,
}

var<uniform> step: Step;
var<storage, read> spans: array<Span>;

fn rowOf(token: u32) -> Row {
  if DECODING {
    return step.rows[token];
  }
  var row = step.chunk;
  row.position += token - spans[token].start;
  return row;
}

// How many consecutive tokens of a sequence the step takes.
fn runLength() -> u32 {
  return select(step.tokens, 1u, DECODING);
}

fn isFrozen(row: Row) -> bool {
  return DECODING && step.feeds[row.sequence].frozen != 0u;
}
