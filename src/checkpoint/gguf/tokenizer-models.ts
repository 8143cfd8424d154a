/** llama.cpp's kinds of tokenizer, each as the steps of tokenizer.json. */
import { ShaderLMError } from "../../error.ts";
import { aBoolean, aString, type Fields, integerFrom, type Json, rule } from "../../fields.ts";
import { mergesFromScores } from "./tokenizer-merges.ts";
import { SPLITTINGS, type Splitting } from "./tokenizer-splits.ts";
import { numberForEach, type Roles, strings, TOKEN_TYPE, type Vocabulary } from "./tokenizer-vocabulary.ts";

interface TokenizerModel {
  /** llama.cpp's defaults for the keys that a file leaves out. */
  readonly defaults: { readonly roles?: Roles; readonly addsBos?: boolean; readonly addsEos?: boolean };
  /** A token as tokenizer.json spells it, if the file spells it otherwise. */
  respell?(token: string, type: number | undefined): string;
  /** Checks the keys that the steps need, which is quick. Returns a function that builds the steps, which is slow. */
  prepare(vocabulary: Vocabulary): () => Json;
}

const SPACE = "▁";
const replace = (from: string, to: string) => ({ type: "Replace", pattern: { String: from }, content: to });
const metaspace = (prepend_scheme: string, split: boolean) => ({ type: "Metaspace", prepend_scheme, split });
const flag = (fields: Fields, key: string) => fields.optional(`tokenizer.ggml.${key}`, aBoolean);
const unknownOf = ({ tokens, roles }: Vocabulary) => tokens[roles.unk ?? -1];

const someBytes = rule<number[]>(
  "an array of bytes",
  (value) => Array.isArray(value) && value.every(integerFrom(-128, 255).accepts),
);

/** Leaves out the tokens that only pad the vocabulary to the embedding's size, so that they have no text. */
function idsOf({ tokens, types }: Vocabulary): Record<string, number> {
  // With no prototype, since "constructor" and "__proto__" are tokens too.
  const ids: Record<string, number> = Object.create(null);
  for (const [id, token] of tokens.entries()) if (types[id] !== TOKEN_TYPE.unused) ids[token] ??= id;
  return ids;
}

function byteLevel(fields: Fields, { patterns, ignoresMerges, addsBos }: Splitting): TokenizerModel {
  const merges = fields.required("tokenizer.ggml.merges", strings);
  const splits = patterns.map((Regex) => ({ type: "Split", pattern: { Regex }, behavior: "Isolated" }));
  const normalizer = flag(fields, "normalizer.nfc") ? { type: "NFC" } : null;
  return {
    defaults: { addsBos },
    prepare: (vocabulary) => () => ({
      normalizer,
      pre_tokenizer: {
        type: "Sequence",
        pretokenizers: [...splits, { type: "ByteLevel", use_regex: false }],
      },
      model: { type: "BPE", vocab: idsOf(vocabulary), merges, ignore_merges: ignoresMerges },
      decoder: { type: "ByteLevel" },
    }),
  };
}

/** BPE over characters, with "▁" for a space and byte tokens for what the vocabulary lacks. */
function characterSteps(vocabulary: Vocabulary, model: Json, addsSpace: boolean): Json {
  const strip = addsSpace ? [{ type: "Strip", content: " ", start: 1, stop: 0 }] : [];
  const decoders = [replace(SPACE, " "), { type: "ByteFallback" }, { type: "Fuse" }, ...strip];
  return {
    normalizer: replace(" ", SPACE),
    model: { type: "BPE", unk_token: unknownOf(vocabulary), fuse_unk: true, byte_fallback: true, ...model },
    decoder: { type: "Sequence", decoders },
  };
}

/** Gemma 4 has merges, and splits nothing. mmBERT begins a word at each space. */
function characterPairs(fields: Fields, { splitsWords = false } = {}): TokenizerModel {
  const merges = fields.required("tokenizer.ggml.merges", strings);
  return {
    defaults: { addsBos: true },
    prepare: (vocabulary) => () => ({
      ...characterSteps(vocabulary, { vocab: idsOf(vocabulary), merges }, splitsWords),
      pre_tokenizer: splitsWords ? metaspace("always", true) : null,
    }),
  };
}

function sentencePiece(fields: Fields): TokenizerModel {
  const scheme = fields.optional("tokenizer.ggml.metaspace.prepend_scheme", aString);
  const addsSpace = flag(fields, "add_space_prefix") ?? scheme !== "never";
  // Unless the file says otherwise, the text after each added token gets a space too.
  const prepending =
    scheme === "first"
      ? { pre_tokenizer: metaspace("first", false) }
      : {
          normalizer: {
            type: "Sequence",
            normalizers: [{ type: "Prepend", prepend: SPACE }, replace(" ", SPACE)],
          },
        };
  return {
    defaults: { roles: { unk: 0, bos: 1, eos: 2 }, addsBos: true },
    prepare(vocabulary) {
      const scores = fields.optional("tokenizer.ggml.scores", numberForEach(vocabulary.tokens)) ?? [];
      return () => {
        const model = { vocab: idsOf(vocabulary), merges: mergesFromScores(vocabulary, scores) };
        return { ...characterSteps(vocabulary, model, addsSpace), ...(addsSpace && prepending) };
      };
    },
  };
}

function wordPiece(fields: Fields): TokenizerModel {
  const lowercase = flag(fields, "normalizer.lowercase") ?? true;
  const strip_accents = flag(fields, "normalizer.strip_accents") ?? lowercase;
  return {
    defaults: { roles: { pad: 0, unk: 100, bos: 101, sep: 102, mask: 103 } },
    // The file marks the pieces that begin a word, and BERT those that do not.
    respell(token, type) {
      if (token.startsWith(SPACE)) return token.slice(SPACE.length);
      return type === TOKEN_TYPE.normal && !/^\[.+\]$/.test(token) ? `##${token}` : token;
    },
    prepare(vocabulary) {
      const { tokens, roles } = vocabulary;
      const [cls, sep] = [roles.bos, roles.sep ?? roles.eos].map((id) => {
        if (id !== undefined) return [tokens[id], id];
        throw new ShaderLMError("invalid-file", "The GGUF file's WordPiece vocabulary lacks [CLS] or [SEP].");
      });
      return () => ({
        normalizer: {
          type: "BertNormalizer",
          clean_text: true,
          handle_chinese_chars: true,
          lowercase,
          strip_accents,
        },
        pre_tokenizer: { type: "BertPreTokenizer" },
        model: { type: "WordPiece", vocab: idsOf(vocabulary), unk_token: unknownOf(vocabulary) },
        post_processor: { type: "BertProcessing", cls, sep },
        decoder: { type: "WordPiece", prefix: "##", cleanup: true },
      });
    },
  };
}

function unigram(fields: Fields): TokenizerModel {
  const table = fields.optional("tokenizer.ggml.precompiled_charsmap", someBytes) ?? [];
  const pretokenizers = [
    ...(flag(fields, "remove_extra_whitespaces") ? [{ type: "WhitespaceSplit" }] : []),
    metaspace(
      flag(fields, "add_space_prefix") || flag(fields, "remove_extra_whitespaces") ? "always" : "never",
      true,
    ),
  ];
  return {
    defaults: { roles: { pad: 0, eos: 1, unk: 2 }, addsEos: true },
    prepare({ tokens, types, roles }) {
      const scores = fields.required("tokenizer.ggml.scores", numberForEach(tokens));
      return () => ({
        normalizer: {
          type: "Precompiled",
          precompiled_charsmap: btoa(table.map((byte) => String.fromCharCode(byte & 255)).join("")),
        },
        pre_tokenizer: { type: "Sequence", pretokenizers },
        model: {
          type: "Unigram",
          vocab: tokens.map((token, id) => (types[id] === TOKEN_TYPE.unused ? ["", 0] : [token, scores[id]])),
          unk_id: roles.unk ?? 0,
        },
        decoder: { type: "Metaspace" },
      });
    },
  };
}

type Reader = (fields: Fields) => TokenizerModel;

const BY_PRE_TOKENIZER: Record<string, Reader> = {
  ...Object.fromEntries(
    Object.entries(SPLITTINGS).map(([name, splitting]) => [
      name,
      (fields: Fields) => byteLevel(fields, splitting),
    ]),
  ),
  gemma4: characterPairs,
  "granite-embed-multi-311m": characterPairs,
  mmbert: (fields) => characterPairs(fields, { splitsWords: true }),
};

function bytePairs(fields: Fields): TokenizerModel {
  const key = "tokenizer.ggml.pre";
  if (fields.has(key) && !fields.is(key, "default")) return fields.choice(key, BY_PRE_TOKENIZER)(fields);
  const message = `The GGUF file does not name its pre-tokenizer: "${key}" is ${fields.has(key) ? '"default"' : "missing"}, as in files from before May 2024. Use a newer file, or convert the model again.`;
  throw new ShaderLMError("unsupported-config", message);
}

const MODELS: Record<string, Reader> = {
  gpt2: bytePairs,
  llama: sentencePiece,
  gemma4: characterPairs,
  bert: wordPiece,
  t5: unigram,
};

export function readTokenizerModel(fields: Fields): TokenizerModel {
  return fields.choice("tokenizer.ggml.model", MODELS)(fields);
}
