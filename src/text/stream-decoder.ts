/**
 * Token ids to text, one token at a time. The tokens' bytes go through a streaming UTF-8 decoder, so a
 * character comes out whole with its last byte, and a token costs the same however long the text is.
 */
import type { Tokenizer } from "./tokenizer.ts";

interface DecodeOptions {
  /** The tokens continue earlier text, so the first one keeps its leading space. */
  continuesText?: boolean;
}

export class StreamDecoder {
  readonly #tokenizer: Tokenizer;
  // Despite its name, `ignoreBOM` keeps a leading U+FEFF in the output.
  readonly #utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  #started: boolean;

  constructor(tokenizer: Tokenizer, { continuesText = false }: DecodeOptions = {}) {
    this.#tokenizer = tokenizer;
    this.#started = continuesText;
  }

  /** The characters that this token completes. */
  push(id: number): string {
    const bytes = this.#tokenizer.bytesOf(id);
    if (bytes.length === 0) return "";
    const text = this.#utf8.decode(this.#started ? bytes : this.#tokenizer.firstBytesOf(id), {
      stream: true,
    });
    this.#started = true;
    return text;
  }

  /** U+FFFD if the tokens ended inside a character, and nothing otherwise. */
  end(): string {
    return this.#utf8.decode();
  }
}

export function decode(tokenizer: Tokenizer, ids: readonly number[]): string {
  const decoder = new StreamDecoder(tokenizer);
  return ids.map((id) => decoder.push(id)).join("") + decoder.end();
}
