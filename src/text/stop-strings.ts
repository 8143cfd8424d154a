/**
 * Cuts streamed text at the first stop string. Text that may turn out to be the start of one is held
 * back until the next piece decides, so no part of a stop string is ever shown.
 */
export class StopStrings {
  readonly #stops: readonly string[];
  #held = "";
  #found = false;

  constructor(stops: readonly string[]) {
    this.#stops = stops;
  }

  get found(): boolean {
    return this.#found;
  }

  /** The text that is now safe to show. */
  push(piece: string): string {
    if (this.#found) return "";
    const text = this.#held + piece;
    const starts = this.#stops.map((stop) => text.indexOf(stop)).filter((start) => start >= 0);
    this.#found = starts.length > 0;
    const safeLength = this.#found ? Math.min(...starts) : this.#possibleStart(text);
    this.#held = this.#found ? "" : text.slice(safeLength);
    return text.slice(0, safeLength);
  }

  /** The text still held back when no more will come. */
  end(): string {
    return this.#held;
  }

  #possibleStart(text: string): number {
    for (let start = 0; start < text.length; start++) {
      const tail = text.slice(start);
      if (this.#stops.some((stop) => stop.startsWith(tail))) return start;
    }
    return text.length;
  }
}
