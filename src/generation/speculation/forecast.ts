/**
 * Estimates the tokens per step that drafts of each width would give a reply. The host replays the lookup over the
 * tokens that it receives, which costs the GPU nothing and works whether or not the reply speculates.
 */
import { MAX_ROWS } from "../../../kernels/resources.ts";
import type { Lookup } from "./lookup.ts";

/** How much of the past is kept at each token: about the last 40 count. */
const MEMORY = 0.975;
/** A reply starts as if it had this many tokens: all drafted right if it has a prediction, and otherwise none. */
const PRIOR_TOKENS = 4;

/** A reply that had no spare rows for a while has a backlog, of which only the end matters. */
const MAX_REPLAYED_TOKENS = 128;

/** Decoding with drafts of one width, as it would have gone. */
interface Replay {
  readonly width: number;
  /** Where the step's draft starts in the text, and how many of its guesses were right so far. */
  source: number;
  accepted: number;
  /** A moving sum. */
  steps: number;
}

export class Forecast {
  readonly lookup: Lookup;
  readonly #replays: Replay[];
  #tokens = PRIOR_TOKENS;

  constructor(lookup: Lookup) {
    const { first, promptStart, source } = lookup;
    this.lookup = lookup;
    this.#replays = Array.from({ length: MAX_ROWS }, (_, index) => {
      const width = index + 1;
      return { width, source, accepted: 0, steps: PRIOR_TOKENS / (promptStart > first ? width : 1) };
    });
  }

  /** `width` is the rows of a step, from 1 to MAX_ROWS. */
  tokensPerStep(width: number): number {
    return this.#tokens / (this.#replays[width - 1] as Replay).steps;
  }

  /** Catches up with a sequence's prompt and reply. Returns how many steps the widest drafts would have saved. */
  follow(ids: readonly number[]): number {
    const { lookup } = this;
    let saved = 0;
    const fresh = ids.slice(lookup.text.length - lookup.promptStart);
    if (fresh.length > MAX_REPLAYED_TOKENS) lookup.add(fresh.slice(0, -MAX_REPLAYED_TOKENS));
    for (const token of fresh.slice(-MAX_REPLAYED_TOKENS)) {
      lookup.add([token]);
      this.#tokens = MEMORY * this.#tokens + 1;
      for (const replay of this.#replays) {
        const isFree =
          replay.accepted < replay.width - 1 && lookup.text[replay.source + replay.accepted] === token;
        // To keep the sum smooth, each right guess counts as 1 / width of a step, and the step's last token as the rest.
        const share = isFree ? 1 : replay.width - replay.accepted;
        replay.steps = MEMORY * replay.steps + share / replay.width;
        replay.accepted = isFree ? replay.accepted + 1 : 0;
        if (!isFree) replay.source = lookup.source;
        else if (replay.width === MAX_ROWS) saved++;
      }
    }
    return saved;
  }
}
