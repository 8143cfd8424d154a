import type { Resource } from "../../kernels/resources.ts";
import type { RecurrentState } from "./recurrent-state.ts";

/** The prefix cache: which tokens the KV cache and the recurrent state hold, and how many a new prompt can reuse. */
export class PrefixCache {
  readonly #rings: { slots: number; window: number }[];
  readonly #recurrent: RecurrentState | undefined;
  #ids: readonly number[] = [];
  /** The position after the last one written since the cache was empty, counting steps queued past an end token. */
  #writtenEnd = 0;

  constructor(resources: readonly Resource[], recurrent?: RecurrentState) {
    this.#rings = resources.flatMap((resource) =>
      resource.kind === "cache" && resource.window ? { slots: resource.slots, window: resource.window } : [],
    );
    this.#recurrent = recurrent;
  }

  /** How many tokens `prompt` shares with the cache. Its last token never counts, since logits are not cached. */
  sharedWith(prompt: readonly number[]): number {
    let length = 0;
    while (length < prompt.length - 1 && this.#ids[length] === prompt[length]) length++;
    return length;
  }

  /** Forgets all but the longest usable prefix of `prompt`, and returns its length. */
  rewindFor(prompt: readonly number[]): number {
    const shared = this.sharedWith(prompt);
    let length = this.#recurrent?.reach(shared) ?? shared;
    // A sliding window's ring buffer can rewind only if the next query's window has not been overwritten.
    const intact = this.#rings.every(
      ({ slots, window }) => this.#writtenEnd - slots <= Math.max(0, length + 1 - window),
    );
    if (!intact) length = 0;
    if (length === 0) this.#writtenEnd = 0;
    this.#recurrent?.rewindTo(length);
    this.#ids = prompt.slice(0, length);
    return length;
  }

  /** Call before submitting work that writes positions up to `end`. */
  willWrite(end: number): void {
    this.#writtenEnd = Math.max(this.#writtenEnd, end);
    if (this.#recurrent) this.#recurrent.position = end;
  }

  /** Call once all the work that writes these tokens is submitted. */
  hold(ids: readonly number[]): void {
    this.#ids = ids;
  }

  /** Call when the token at `position` ended a reply. The sampler froze the recurrent state at that position. */
  endedAt(position: number): void {
    if (!this.#recurrent) return;
    this.#recurrent.position = position;
    this.#ids = this.#ids.slice(0, position);
  }
}
