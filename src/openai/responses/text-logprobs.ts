/** A chat lists the log probabilities of all its tokens. A response lists only those of a message's text. */
import type { Logprobs } from "./types.ts";

/** A character for each byte, since a token may hold part of a character. */
const byteString = (bytes: Iterable<number>) =>
  Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

export class TextLogprobs {
  /** Text may come some chunks after its tokens, when the parser held it back as a possible tag. */
  #waiting: Logprobs = [];
  /** The end of the last token that was taken, if its text has not come yet. */
  #rest = "";

  add(tokens: Logprobs): void {
    this.#waiting.push(...tokens);
  }

  /** Takes the tokens that spell `text`, and drops earlier ones: those of reasoning, calls and their tags. */
  take(text: string, { isFirst }: { isFirst: boolean }): Logprobs {
    const tokens = this.#waiting;
    if (tokens.length === 0 && !this.#rest) return [];
    const wanted = byteString(new TextEncoder().encode(text));
    const spelt = this.#rest + byteString(tokens.flatMap(({ bytes }) => bytes));
    // The reasoning may hold the message's first words too.
    const found = isFirst ? spelt.lastIndexOf(wanted) : spelt.indexOf(wanted);
    // Bytes that are not UTF-8 are not in the text as they were.
    const [start, end] = found < 0 ? [0, spelt.length] : [found, found + wanted.length];

    const taken: Logprobs = [];
    let [count, offset] = [0, this.#rest.length];
    for (const token of tokens) {
      if (offset >= end) break;
      count++;
      offset += token.bytes.length;
      if (offset > start) taken.push(token);
    }
    this.#waiting = tokens.slice(count);
    this.#rest = spelt.slice(end, offset);
    return taken;
  }
}
