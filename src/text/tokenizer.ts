/**
 * Text to token ids, and token ids to bytes.
 *
 * @huggingface/tokenizers does the encoding. Its decoding returns strings, which loses a character
 * that is spread over several tokens, so this wrapper gives each token's bytes and leaves the joining
 * to `StreamDecoder`. No spaces are "cleaned up": text comes back as it went in.
 */
import {
  type AddedToken,
  ByteLevelDecoder,
  ByteLevelPreTokenizer,
  Tokenizer as LibraryTokenizer,
} from "@huggingface/tokenizers";
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";

const NO_BYTES = new Uint8Array();
/** A byte-fallback token that is only part of a character. */
const PARTIAL_BYTE = /^<0x[89A-F][0-9A-F]>$/;

/** The library's byte-level split uses JavaScript's `\s`, which has U+FEFF and lacks U+0085, unlike Python's library. */
function splitAtUnicodeSpaces(step: unknown): void {
  if (step instanceof ByteLevelPreTokenizer) {
    const source = step.pattern.source
      .replaceAll("\\s", "\\p{White_Space}")
      .replace("\\S", "\\P{White_Space}");
    step.pattern = new RegExp(source, step.pattern.flags);
  }
  for (const inner of Object(step).tokenizers ?? []) splitAtUnicodeSpaces(inner);
}

export class Tokenizer {
  /** No token stands for more UTF-16 units than this. */
  readonly longestTokenLength: number;
  /** The added tokens by id. The tokenizer finds these in a text first, whatever is around them. */
  readonly addedTokens: ReadonlyMap<number, AddedToken>;
  /** For documents.ts, which replaces its normaliser. */
  readonly library: LibraryTokenizer;
  /** The byte that each character of a token stands for, in a byte-level vocabulary. */
  readonly #byteAlphabet: Record<string, number> | undefined;
  readonly #hasByteFallback: boolean;
  readonly #bytesById = new Map<number, Uint8Array>();
  readonly #utf8 = new TextEncoder();

  /** Takes the contents of tokenizer.json and tokenizer_config.json. */
  constructor(definition: Json, config: Json) {
    try {
      this.library = new LibraryTokenizer(definition, config);
    } catch (cause) {
      throw new ShaderLMError("invalid-file", `tokenizer.json is not a usable tokenizer (${cause}).`, {
        cause,
      });
    }
    splitAtUnicodeSpaces(this.library.pre_tokenizer);
    const decoder = definition.decoder as { type: string; decoders?: { type: string }[] } | null;
    const steps = (decoder?.decoders ?? [decoder]).map((step) => step?.type);
    this.#byteAlphabet = steps.includes("ByteLevel")
      ? new ByteLevelDecoder({ type: "ByteLevel" }).byte_decoder
      : undefined;
    this.#hasByteFallback = steps.includes("ByteFallback");
    this.addedTokens = this.library.get_added_tokens_decoder();
    const vocabulary = this.library.model?.vocab ?? [];
    this.longestTokenLength = vocabulary.reduce((longest, token) => Math.max(longest, token.length), 1);
  }

  /** Adds no special token, which suits a rendered chat: the template writes its own. */
  encode(text: string): number[] {
    return this.library.encode(text, { add_special_tokens: false }).ids;
  }

  /**
   * As `encode`, but the text between added tokens goes through `restore` before it is encoded, and is never
   * read as a token that `isBarred`. The library has no such option, so two of its steps are wrapped.
   */
  encodeRestoring(
    text: string,
    { restore, isBarred }: { restore(text: string): string; isBarred(token: string): boolean },
  ): number[] {
    const { pre_tokenizer: split, model } = this.library;
    const encodeWords = (words: string[]): string[] => model?.(words) ?? [];
    // BPE merges may also build a barred token, which is then split. The unknown token, which no text spells,
    // stays.
    const encodeAsText = (words: string[]) =>
      encodeWords(words).flatMap((token) =>
        isBarred(token) && words.some((word) => word.includes(token)) ? encodeWords([...token]) : token,
      );
    const wrapped: LibraryTokenizer = Object.assign(Object.create(this.library), {
      pre_tokenizer: (section: string, options: object) =>
        split?.(restore(section), options) ?? [restore(section)],
      model: Object.setPrototypeOf(encodeAsText, model),
    });
    return wrapped.encode(text, { add_special_tokens: false }).ids;
  }

  /** Adds what the tokenizer puts around a document, but no second BOS to a text that begins with one. */
  encodeDocument(text: string): number[] {
    const { ids, tokens } = this.library.encode(text, { add_special_tokens: true });
    const [bos] = this.library.encode("", { add_special_tokens: true }).tokens;
    return bos !== undefined && tokens[0] === bos && tokens[1] === bos ? ids.slice(1) : ids;
  }

  idOf(token: string): number | undefined {
    return this.library.token_to_id(token);
  }

  /** A token's bytes in the middle of a text. Models pad their logits past the vocabulary; those ids have none. */
  bytesOf(id: number): Uint8Array {
    let bytes = this.#bytesById.get(id);
    if (!bytes) {
      bytes = this.#spell(id, "a");
      this.#bytesById.set(id, bytes);
    }
    return bytes;
  }

  /** A token's bytes at the start of a text, where SentencePiece drops the space that it added. */
  firstBytesOf(id: number): Uint8Array {
    return this.#spell(id, "");
  }

  #spell(id: number, textBefore: string): Uint8Array {
    const token = this.library.id_to_token(id);
    if (token === undefined) return NO_BYTES;
    const alphabet = this.#byteAlphabet;
    if (alphabet) {
      if (this.addedTokens.has(id)) return this.#utf8.encode(token);
      return Uint8Array.from(token, (character) => alphabet[character] ?? 0);
    }
    if (this.#hasByteFallback && PARTIAL_BYTE.test(token)) return Uint8Array.of(Number(token.slice(1, -1)));
    const tokens = textBefore ? [textBefore, token] : [token];
    const text = this.library.decoder?.decode(tokens) ?? tokens.join(" ");
    return this.#utf8.encode(text.slice(textBefore.length));
  }
}
