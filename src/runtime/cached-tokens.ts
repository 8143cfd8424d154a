import type { Resource } from "../../kernels/resources.ts";

/** Which tokens the KV cache holds, and how much of that a new prompt can keep. */
export class CachedTokens {
  readonly #rings: { slots: number; window: number }[];
  #ids: readonly number[] = [];
  /** The end of all that was written since the cache was last empty, steps past a stop included. */
  #writtenEnd = 0;

  constructor(resources: readonly Resource[]) {
    this.#rings = resources.flatMap((resource) =>
      resource.kind === "cache" && resource.window ? { slots: resource.slots, window: resource.window } : [],
    );
  }

  /** Forgets all but the longest usable prefix of `prompt`, and gives its length. */
  rewindFor(prompt: readonly number[]): number {
    // The last token always runs: its logits are not kept.
    let length = 0;
    while (length < prompt.length - 1 && this.#ids[length] === prompt[length]) length++;
    // A ring can only go back as far as the next query's window has not been overwritten.
    const intact = this.#rings.every(
      ({ slots, window }) => this.#writtenEnd - slots <= Math.max(0, length + 1 - window),
    );
    if (!intact) length = 0;
    if (length === 0) this.#writtenEnd = 0;
    this.#ids = prompt.slice(0, length);
    return length;
  }

  /** Call before submitting work that writes positions up to `end`. */
  willWrite(end: number): void {
    this.#writtenEnd = Math.max(this.#writtenEnd, end);
  }

  /** Call once all the work that writes these tokens is submitted. */
  hold(ids: readonly number[]): void {
    this.#ids = ids;
  }
}
