/** Prompt lookup on the host. It chooses as kernels/draft/lookup.wgsl does, but from tokens that have been read back. */
import { MATCH_WEIGHTS } from "../../../kernels/draft/draft.ts";

const MATCH_TOKENS = MATCH_WEIGHTS.length;
const FULL_MATCH = MATCH_WEIGHTS.reduce((sum, weight) => sum + weight);
const NO_TOKEN = -1;

/** The tokens of a prediction that a context has room for. */
export const predictionRoom = (contextLength: number): number => contextLength - MATCH_TOKENS;

export class Lookup {
  /** Tokens for a match to reach back into, then the prediction, the prompt and the reply. */
  readonly text: number[];
  /** Where the prediction starts, and where the prompt does. */
  readonly first = MATCH_TOKENS;
  readonly promptStart: number;
  /** Where the next draft starts in the text. */
  source = MATCH_TOKENS;

  constructor(prompt: readonly number[], prediction: readonly number[]) {
    // The prompt's end goes before the prediction, so that the reply's first draft is the prediction's start.
    const lead = prediction.length > 0 ? prompt.slice(-MATCH_TOKENS) : [];
    this.text = [...Array(MATCH_TOKENS - lead.length).fill(NO_TOKEN), ...lead, ...prediction, ...prompt];
    this.promptStart = MATCH_TOKENS + prediction.length;
    this.#search();
  }

  /** Adds tokens to the text, and finds the draft that follows the last. */
  add(tokens: readonly number[]): void {
    for (const token of tokens) this.text.push(token);
    this.source += tokens.length;
    this.#search();
  }

  #search(): void {
    const { text, source: expected, promptStart } = this;
    const last = text.at(-1) as number;
    let best = this.#rankOf(expected, expected);
    // After a full match only the prediction can have a better one. That bounds the work in a text that repeats itself.
    const isFull = best >= 2 * FULL_MATCH;
    if (isFull && (expected < promptStart || promptStart === this.first)) return;
    const end = isFull ? promptStart : text.length;
    for (
      let source = text.indexOf(last, this.first - 1) + 1;
      source < end;
      source = text.indexOf(last, source) + 1
    ) {
      const rank = this.#rankOf(source, expected);
      if (rank > best) [best, this.source] = [rank, source];
    }
  }

  /** Orders sources by their match, then those in the prediction first, then by how close they are to `expected`. */
  #rankOf(source: number, expected: number): number {
    const { text } = this;
    let score = 0;
    for (let back = 0; back < MATCH_TOKENS; back++)
      if (text[source - 1 - back] === text[text.length - 1 - back]) score += MATCH_WEIGHTS[back] as number;
    const distance = source < expected ? 2 * (expected - source) - 1 : 2 * (source - expected);
    return 2 * score + Number(source < this.promptStart) + 1 / (2 + distance);
  }
}
