/**
 * Texts and pairs of texts to the ids that an encoder takes, as sentence-transformers makes them. On a fast GPU this is
 * much of the work, so a word that was seen before does not go through the tokenizer again.
 */
import { ShaderLMError } from "../error.ts";
import type { Json } from "../fields.ts";
import type { Tokenizer } from "./tokenizer.ts";

/** The cache of words starts anew when it is full. Longer words seldom come twice. */
const MAX_CACHED_WORDS = 100_000;
const MAX_CACHED_WORD_LENGTH = 32;

/** A text is cut before it is encoded. This many tokens before the cut may differ from the whole text's. */
const UNSURE_TOKENS = 128;
const FIRST_CHARACTERS_A_TOKEN = 8;

/** What BERT sets apart as Chinese, in the tokenizers library of Python. */
const IDEOGRAPH =
  /[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\p{Cs}\ufffd]/gu;
const PRINTABLE_ASCII = /^[ -~\t\n\r]*$/;

export interface DocumentOptions {
  /** With the special tokens. */
  readonly maxTokens: number;
  /** Longer texts are truncated on the right, or with this on the left. */
  readonly keepsEnd: boolean;
  readonly lowerCase: boolean;
}

export interface Encoded {
  readonly ids: readonly number[];
  /** For each token of a pair, which text it belongs to. Without it, all have type 0. */
  readonly types?: readonly number[];
}

export interface DocumentEncoder {
  text(text: string): Encoded;
  pair(first: string, second: string): Encoded;
}

/** This also replaces the tokenizer's normaliser for good. */
export function documentEncoder(
  tokenizer: Tokenizer,
  { maxTokens, keepsEnd, lowerCase }: DocumentOptions,
): DocumentEncoder {
  const { library } = tokenizer;
  const config: Json = Object(library.normalizer).config ?? {};
  const normalize = config.type === "BertNormalizer" ? bertNormalizer(config) : library.normalizer;
  const normalizer = (text: string) => {
    const cased = lowerCase ? toLowerCase(text) : text;
    return normalize ? normalize(cased) : cased;
  };
  const encode = wordsStandAlone(tokenizer) ? byWords(tokenizer) : (text: string) => tokenizer.encode(text);
  Object.assign(library, { normalizer });

  const cut = (ids: number[], count: number) =>
    keepsEnd ? ids.slice(Math.max(0, ids.length - count)) : ids.slice(0, count);
  const encodeUpTo = (text: string, count: number) =>
    cut(encodeEnough(text, { count, keepsEnd, encode }), count);
  const [single, double] = [frameOf(tokenizer, 1), frameOf(tokenizer, 2)];
  const roomIn = (frame: Frame) => Math.max(0, maxTokens - frame.filter(({ id }) => id !== undefined).length);
  // A reranker's query is the first text of every pair.
  let latest: { text: string; ids: number[] } | undefined;

  return {
    text: (text) => ({ ids: fill(single, [encodeUpTo(text, roomIn(single))]).ids }),
    pair(firstText, secondText) {
      const room = roomIn(double);
      if (room < 2)
        throw new ShaderLMError(
          "context-overflow",
          `A context of ${maxTokens} leaves no room for a pair of texts.`,
        );
      if (latest?.text !== firstText) latest = { text: firstText, ids: encodeUpTo(firstText, room) };
      let [first, second] = [latest.ids, encodeUpTo(secondText, room)];
      // An odd token goes to the longer text, so two that are both too long are read until one ends.
      for (let count = room; room % 2 === 1 && first.length === count && second.length === count; ) {
        count *= 2;
        [first, second] = [encodeUpTo(firstText, count), encodeUpTo(secondText, count)];
      }
      // transformers' "longest_first": the shorter text keeps up to half the room, and the longer takes the rest.
      const shorter = Math.min(first.length, second.length, Math.floor(room / 2));
      const firstCount = first.length > second.length ? room - shorter : shorter;
      return fill(double, [cut(first, firstCount), cut(second, room - firstCount)]);
    },
  };
}

/** The ids of as much of a text's start, or of its end, as gives `count` tokens that do not depend on the rest. */
export function encodeEnough(
  text: string,
  { count, keepsEnd, encode }: { count: number; keepsEnd?: boolean; encode(text: string): number[] },
): number[] {
  const enough = count + UNSURE_TOKENS;
  for (let length = FIRST_CHARACTERS_A_TOKEN * enough; ; length *= 2) {
    const ids = encode(keepsEnd ? text.slice(-length) : text.slice(0, length));
    if (ids.length >= enough || length >= text.length) return ids;
  }
}

/** What the tokenizer puts around its texts. A place without an id is that of the next text. */
type Frame = readonly { readonly id: number | undefined; readonly type: number }[];

type Framed = { tokens: string[]; tokens_pair?: string[] | null; token_type_ids?: number[] };

function frameOf({ library }: Tokenizer, textCount: 1 | 2): Frame {
  // No vocabulary holds this token.
  const place = ["\0a text\0"];
  let framed: Framed = { tokens: place, tokens_pair: textCount === 2 ? place : null };
  // Step by step, since the library's Sequence gives the types of its last step alone.
  const { post_processor: whole } = library;
  for (const step of Object(whole).processors ?? (whole ? [whole] : []))
    framed = {
      token_type_ids: framed.token_type_ids,
      ...step(framed.tokens, framed.tokens_pair ?? null, true),
    };
  return [...framed.tokens, ...(framed.tokens_pair ?? [])].map((token, index) => ({
    id: library.token_to_id(token),
    type: framed.token_type_ids?.[index] ?? 0,
  }));
}

function fill(frame: Frame, texts: number[][]): Required<Encoded> {
  const parts = frame.map(({ id, type }) => ({ ids: id === undefined ? (texts.shift() ?? []) : [id], type }));
  const none: number[] = [];
  return {
    ids: none.concat(...parts.map(({ ids }) => ids)),
    types: none.concat(...parts.map(({ ids, type }) => Array<number>(ids.length).fill(type))),
  };
}

/** Letter by letter, as in Python's library: JavaScript has another small sigma for the end of a word. */
const toLowerCase = (text: string) => text.replaceAll("Σ", "σ").toLowerCase();

/** Unlike the library's, this also finds the ideographs that take two UTF-16 units. */
function bertNormalizer(config: Json): (text: string) => string {
  const stripsAccents = config.strip_accents ?? config.lowercase;
  return (given) => {
    let text = given;
    if (config.clean_text) text = text.replace(INVISIBLE, "").replace(/[^\S ]/g, " ");
    if (!PRINTABLE_ASCII.test(text)) {
      if (config.handle_chinese_chars) text = text.replace(IDEOGRAPH, " $& ");
      if (stripsAccents) text = text.normalize("NFD").replace(/\p{Mn}/gu, "");
    }
    return config.lowercase ? toLowerCase(text) : text;
  };
}

/** Whether each space-separated word tokenises independently, as in the tokenizers of BERT and XLM-RoBERTa. */
function wordsStandAlone({ library, addedTokens }: Tokenizer): boolean {
  const { normalizer, pre_tokenizer: split } = Object(library).tokenizer;
  const [first, second] = split?.pretokenizers ?? [split];
  return (
    ["BertNormalizer", "Precompiled"].includes(normalizer?.type) &&
    ["BertPreTokenizer", "WhitespaceSplit"].includes(first?.type) &&
    second?.prepend_scheme !== "first" &&
    [...addedTokens.values()].every(({ content }) => !/\s/.test(content))
  );
}

function byWords(tokenizer: Tokenizer): (text: string) => number[] {
  const known = new Map<string, number[]>();
  return (text) => {
    const ids: number[] = [];
    for (const word of text.split(" ")) {
      let own = known.get(word);
      if (!own) {
        own = tokenizer.encode(word);
        if (known.size === MAX_CACHED_WORDS) known.clear();
        // A copy, since a slice of a string may keep all of that string alive.
        if (word.length <= MAX_CACHED_WORD_LENGTH) known.set([...word].join(""), own);
      }
      for (const id of own) ids.push(id);
    }
    return ids;
  };
}
