/**
 * Texts to the ids that an embedding model takes, as sentence-transformers makes them. On a fast GPU this is
 * much of the work, so a word that was seen before does not go through the tokenizer again.
 */
import type { Tokenizer } from "./tokenizer.ts";

type Config = Record<string, unknown>;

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
  readonly keepsEnd: boolean;
  readonly lowerCase: boolean;
}

/** Gives the function that encodes a text. The tokenizer keeps its new normaliser, for its other uses too. */
export function documentEncoder(
  tokenizer: Tokenizer,
  { maxTokens, keepsEnd, lowerCase }: DocumentOptions,
): (text: string) => number[] {
  const { library } = tokenizer;
  const config: Config = Object(library.normalizer).config ?? {};
  const normalize = config.type === "BertNormalizer" ? bertNormalizer(config) : library.normalizer;
  const normalizer = (text: string) => {
    const cased = lowerCase ? toLowerCase(text) : text;
    return normalize ? normalize(cased) : cased;
  };
  const encode = wordsStandAlone(tokenizer) ? byWords(tokenizer) : (text: string) => tokenizer.encode(text);
  Object.assign(library, { normalizer });

  const framed = library.encode("a").ids;
  const bare = tokenizer.encode("a");
  const start = framed.indexOf(bare[0] as number);
  const [opening, closing] = [framed.slice(0, start), framed.slice(start + bare.length)];
  const room = Math.max(0, maxTokens - opening.length - closing.length);
  const enough = room + UNSURE_TOKENS;

  return (text) => {
    for (let length = FIRST_CHARACTERS_A_TOKEN * enough; ; length *= 2) {
      const ids = encode(keepsEnd ? text.slice(-length) : text.slice(0, length));
      if (ids.length < enough && length < text.length) continue;
      const first = keepsEnd ? Math.max(0, ids.length - room) : 0;
      return opening.concat(ids.slice(first, first + room), closing);
    }
  };
}

/** Letter by letter, as in Python's library: JavaScript has another small sigma for the end of a word. */
const toLowerCase = (text: string) => text.replaceAll("Σ", "σ").toLowerCase();

/** Unlike the library's, this also finds the ideographs that take two UTF-16 units. */
function bertNormalizer(config: Config): (text: string) => string {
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

/** Whether no step looks across a space, as in the tokenizers of BERT and XLM-RoBERTa. */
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
