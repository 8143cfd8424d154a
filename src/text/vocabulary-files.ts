/**
 * Older checkpoints have no tokenizer.json: BERT has a vocab.txt, and many fine-tunes of Whisper a vocab.json with its
 * merges. This makes of them the tokenizer.json that transformers would.
 */
import { ShaderLMError } from "../error.ts";
import { Fields, type Json } from "../fields.ts";
import type { TextFiles } from "./files.ts";

const DEFAULTS = {
  do_lower_case: true,
  tokenize_chinese_chars: true,
  unk_token: "[UNK]",
  cls_token: "[CLS]",
  sep_token: "[SEP]",
  pad_token: "[PAD]",
  mask_token: "[MASK]",
};

/** `settings` are those of tokenizer_config.json. Undefined if the model has another kind of tokenizer. */
export async function readVocabularyFiles(files: TextFiles, settings: Json): Promise<Json | undefined> {
  const { model_type, tokenizer_class } = (await files.readJson("config.json")) ?? {};
  return model_type === "whisper"
    ? readBytePairs(files, settings)
    : readWordPiece(files, settings, tokenizer_class);
}

/** The control tokens come with the settings. */
async function readBytePairs(files: TextFiles, settings: Json): Promise<Json | undefined> {
  const [vocab, merges] = await Promise.all([files.readJson("vocab.json"), files.readText("merges.txt")]);
  if (!vocab || merges === undefined) return undefined;
  const bytes = { type: "ByteLevel", add_prefix_space: settings.add_prefix_space === true, use_regex: true };
  const pairs = merges.split(/\r?\n/).filter((line) => line && !line.startsWith("#version"));
  return {
    added_tokens: [],
    pre_tokenizer: bytes,
    decoder: bytes,
    model: { type: "BPE", vocab, merges: pairs },
  };
}

async function readWordPiece(
  files: TextFiles,
  settings: Json,
  modelsClass: unknown,
): Promise<Json | undefined> {
  const config = new Fields(settings, "tokenizer_config.json", "invalid-file").withDefaults({
    ...DEFAULTS,
    tokenizer_class: modelsClass ?? "BertTokenizer",
  });
  const isBert = /^(Distil)?BertTokenizer(Fast)?$/.test(config.text("tokenizer_class"));
  if (!isBert || config.has("word_tokenizer_type")) return undefined;
  const text = await files.readText("vocab.txt");
  if (text === undefined) return undefined;
  const ids = new Map(
    text
      .replace(/\n$/, "")
      .split("\n")
      .map((token, id) => [token.trimEnd(), id]),
  );

  const special = (name: string): [string, number] => {
    const token = config.text(`${name}_token`);
    const id = ids.get(token);
    if (id === undefined)
      throw new ShaderLMError("invalid-file", `vocab.txt of ${files.name} lacks the token ${token}.`);
    return [token, id];
  };
  const named = ["unk", "sep", "pad", "cls", "mask"].map((name) => config.text(`${name}_token`));
  return {
    added_tokens: named.filter((token) => ids.has(token)).map((content) => ({ content, special: true })),
    normalizer: {
      type: "BertNormalizer",
      clean_text: true,
      handle_chinese_chars: config.flag("tokenize_chinese_chars"),
      strip_accents: settings.strip_accents ?? null,
      lowercase: config.flag("do_lower_case"),
    },
    pre_tokenizer: { type: "BertPreTokenizer" },
    post_processor: { type: "BertProcessing", cls: special("cls"), sep: special("sep") },
    decoder: { type: "WordPiece", prefix: "##", cleanup: true },
    model: {
      type: "WordPiece",
      vocab: Object.fromEntries(ids),
      unk_token: special("unk")[0],
      continuing_subword_prefix: "##",
      max_input_chars_per_word: 100,
    },
  };
}
