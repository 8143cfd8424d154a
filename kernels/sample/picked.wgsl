// What the sampler records of the tokens that it picks.

struct Candidate {
  score: f32,
  token: u32,
}

// What the host reads, in the slot that a row's `pick` names.
struct Picked {
  tokens: array<u32, PICKED_SLOTS>,
  // Log-probabilities: that of the picked token, then those of the likeliest.
  logprobs: array<array<Candidate, 1u + MAX_TOP_LOGPROBS>, PICKED_SLOTS>,
}

// In `history`, the low bits count a token's uses in the reply. Bit 31 marks prompt tokens, and FREEZES end
// tokens.
const FREEZES = 0x40000000u;
const USES = FREEZES - 1u;
