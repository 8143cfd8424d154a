// A token's position in its sequence. A packed run holds whole sequences one after another, and starts at
// position 0. Any other run leaves `spans` unbound, so that it reads as zeros.

struct Span {
  // The token's sequence: its first token, and the token after its last.
  start: u32,
  end: u32,
}

var<uniform> step: Step;
var<storage, read> spans: array<Span>;

fn positionOf(token: u32) -> u32 {
  return step.position + token - spans[token].start;
}
