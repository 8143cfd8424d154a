/** An adapted model's small files: the base's config as the adapter changes it, and the adapter's own tokenizer. */
import { anObject, type Json } from "../../fields.ts";
import type { TextFiles } from "../../text/files.ts";
import { withKeys } from "../json-text.ts";
import type { Changes } from "./changes.ts";
import { TOKEN_TABLES } from "./names.ts";

const TOKENIZER_CONFIG = "tokenizer_config.json";
const TEMPLATE_FILES = ["chat_template.jinja", "chat_template.json"];
/** Where tokenizers of before `added_tokens_decoder` declare their tokens. */
const TOKEN_FILES = ["special_tokens_map.json", "added_tokens.json"];
const CLASSIFIER_OUTPUTS = ["score.weight", "classifier.out_proj.weight", "classifier.weight"];

/** The files of a base that an adapter's own may hide. */
export const HIDDEN_FILES = [
  ...[TOKENIZER_CONFIG, ...TEMPLATE_FILES, ...TOKEN_FILES],
  ...["tokenizer.json", "generation_config.json", "modules.json"],
];

export const PROCESSOR_FILES = ["processor_config.json", "preprocessor_config.json"];

interface AdapterFiles {
  readonly files: TextFiles;
  readonly changes: Changes;
  readonly isClassifier: boolean;
}

/** Any file but config.json is the adapter's, if it has one of that name. */
export function adaptFiles(base: TextFiles, adapter: AdapterFiles): TextFiles {
  const own = adapter.files;
  const has = async (path: string) => (await own.readText(path)) !== undefined;
  async function hasTemplate(): Promise<boolean> {
    const [config, ...files] = await Promise.all([
      own.readJson(TOKENIZER_CONFIG),
      ...TEMPLATE_FILES.map(has),
    ]);
    return !!config?.chat_template || files.includes(true);
  }

  async function holderOf(path: string): Promise<TextFiles> {
    if (path === "config.json") return base;
    // The base's template must not win for being in a file that is looked at first.
    if (TEMPLATE_FILES.includes(path)) return (await hasTemplate()) ? own : base;
    if (PROCESSOR_FILES.includes(path)) return processorHolder(base, own);
    if (TOKEN_FILES.includes(path) && (await has(TOKENIZER_CONFIG))) return own;
    // The base's pooling would make the classifier an embedder.
    if (path === "modules.json" && adapter.isClassifier) return own;
    return (await has(path)) ? own : base;
  }

  async function changedKeys(path: string, values: Json): Promise<Json> {
    if (path === "config.json") return configKeys(values, adapter);
    if (path !== TOKENIZER_CONFIG || values.chat_template || (await hasTemplate())) return {};
    const { chat_template } = (await base.readJson(path)) ?? {};
    return chat_template ? { chat_template } : {};
  }

  return {
    name: base.name,
    async readJson(path) {
      const values = await (await holderOf(path)).readJson(path);
      return values && { ...values, ...(await changedKeys(path, values)) };
    },
    async readText(path) {
      const holder = await holderOf(path);
      const text = await holder.readText(path);
      if (text === undefined || !["config.json", TOKENIZER_CONFIG].includes(path)) return text;
      return withKeys(text, await changedKeys(path, (await holder.readJson(path)) ?? {}));
    },
  };
}

/** The files of a GGUF base's image encoder, with the adapter's processor if it has one. */
export function withOwnProcessor(base: TextFiles, own: TextFiles): TextFiles {
  const holderOf = async (path: string) =>
    PROCESSOR_FILES.includes(path) ? processorHolder(base, own) : base;
  return {
    name: base.name,
    readJson: async (path) => (await holderOf(path)).readJson(path),
    readText: async (path) => (await holderOf(path)).readText(path),
  };
}

/** Either file may hold the image processor's settings, so both come from one side. */
async function processorHolder(base: TextFiles, own: TextFiles): Promise<TextFiles> {
  const [processor, images] = await Promise.all(PROCESSOR_FILES.map((path) => own.readJson(path)));
  return processor?.image_processor || images ? own : base;
}

/** The size of the vocabulary, and the class and the labels of a model that is no longer the base's kind. */
async function configKeys(config: Json, { files, changes, isClassifier }: AdapterFiles): Promise<Json> {
  const rowsOf = (names: readonly string[]) =>
    names.flatMap((name) => changes.copies.get(name) ?? changes.overwritten.get(name) ?? [])[0]?.shape[0];
  const keys: Json = {};

  const text = anObject.accepts(config.text_config) ? config.text_config : undefined;
  const stated = (text ?? config).vocab_size;
  const ids = [...changes.tokens.values()].flatMap((tokens) => tokens.ids);
  const size = ids.reduce((most, id) => Math.max(most, id + 1), rowsOf(TOKEN_TABLES) ?? Number(stated));
  if (size && size !== stated)
    Object.assign(keys, text ? { text_config: { ...text, vocab_size: size } } : { vocab_size: size });

  if (isClassifier) {
    keys.architectures = ["PeftModelForSequenceClassification"];
    const labels = rowsOf(CLASSIFIER_OUTPUTS);
    if (labels && labels !== Object.keys(config.id2label ?? {}).length)
      Object.assign(keys, { id2label: null, label2id: null, num_labels: labels });
  } else if ((await files.readText("modules.json"))?.includes("Pooling")) {
    keys.architectures = ["PeftModelForFeatureExtraction"];
  }
  return keys;
}
