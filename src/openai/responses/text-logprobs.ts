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
    const { headLength, start, end } = locate(wanted, spelt, isFirst);

    const taken: Logprobs = [];
    let [count, offset] = [0, this.#rest.length];
    for (const token of tokens) {
      if (offset >= end) break;
      count++;
      if (offset < headLength || offset + token.bytes.length > start) taken.push(token);
      offset += token.bytes.length;
    }
    this.#waiting = tokens.slice(count);
    this.#rest = spelt.slice(end, offset);
    return taken;
  }
}

/** `wanted` is the first `headLength` bytes of `spelt`, and those from `start` to `end`. A call may lie between the two. */
function locate(wanted: string, spelt: string, isFirst: boolean) {
  // The reasoning may hold the message's first words too.
  const whole = isFirst ? spelt.lastIndexOf(wanted) : spelt.indexOf(wanted);
  if (whole >= 0) return { headLength: 0, start: whole, end: whole + wanted.length };
  let headLength = 0;
  while (wanted[headLength] === spelt[headLength]) headLength++;
  const tail = wanted.slice(headLength);
  const start = spelt.lastIndexOf(tail);
  // Bytes that are not UTF-8 are not in the text as they were, so every token is taken.
  if (start < headLength) return { headLength, start: 0, end: spelt.length };
  return { headLength, start, end: start + tail.length };
}
