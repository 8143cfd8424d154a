// Adds a token to its sequence, as the input of the next step.

// What drafts are looked up in: the prediction, which ends at TEXT_START, and from there on the sequence's tokens.
struct Text {
  // Where the prediction starts.
  first: u32,
  // How far before the text's end the last draft was found.
  lag: u32,
  tokens: array<u32, TEXT_TOKENS>,
}

var<storage, read_write> step: Step;
var<storage, read_write> history: array<u32>;
var<storage, read_write> texts: array<Text>;

// `position` is the new token's.
fn advance(sequence: u32, position: u32, token: u32) {
  step.feeds[sequence].token = token;
  step.feeds[sequence].position = position;
  texts[sequence].tokens[min(TEXT_START + position, TEXT_TOKENS - 1u)] = token;
  let index = sequence * STRIDE + min(token, VOCABULARY - 1u);
  let entry = history[index];
  history[index] = entry + 1u;
  if (entry & FREEZES) != 0u {
    step.feeds[sequence].frozen = 1u;
  }
}
