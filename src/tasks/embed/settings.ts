/**
 * What a checkpoint's sentence-transformers files say is done around its model. Anything there that would
 * give other vectors than ours is refused by name.
 */

import { ShaderLMError } from "../../error.ts";
import { anObject, aString, Fields, rule } from "../../fields.ts";
import type { PoolingMode } from "../../graph/operations.ts";
import { invalidFile } from "../../sources/invalid-file.ts";
import type { Source } from "../../sources/source.ts";
import { parseJson, readJson } from "../../sources/text-files.ts";

const MODULES_FILE = "modules.json";
const TASK = "feature-extraction";

/** transformers writes 1e30 for "no limit", which is no safe integer. */
const aLength = rule<number>(
  "a whole number above 0",
  (value) => Number.isInteger(value) && Number(value) > 0,
);
const someModes = rule<string | string[]>("a name or a list of names", (value) =>
  [value].flat().every(aString.accepts),
);

/** Older files have a flag for each mode, and join the results in this order. */
const MODE_FLAGS: Record<PoolingMode, string> = {
  cls: "pooling_mode_cls_token",
  max: "pooling_mode_max_tokens",
  mean: "pooling_mode_mean_tokens",
  mean_sqrt_len_tokens: "pooling_mode_mean_sqrt_len_tokens",
  weightedmean: "pooling_mode_weightedmean_tokens",
  lasttoken: "pooling_mode_lasttoken",
};

export interface EmbeddingSettings {
  /** Goes before every text. */
  readonly prompt: string;
  readonly lowerCase: boolean;
  /** A longer text loses its end, or with `keepsEnd` its start. */
  readonly maxTokens: number;
  readonly keepsEnd: boolean;
  readonly modes: readonly PoolingMode[];
  readonly normalize: boolean;
  /** How many of a vector's values are given, unless a request says. */
  readonly dimensions?: number;
}

const NO_MODULES = { poolingFile: undefined, normalize: false };

/** `modulesText` is that of modules.json. Without it, sentence-transformers takes the mean and reads no file of its own. */
export async function readSettings(
  source: Source,
  modulesText: string | undefined,
): Promise<EmbeddingSettings> {
  const { poolingFile, normalize } =
    modulesText === undefined ? NO_MODULES : readModules(source, modulesText);
  const read = async (path: string, isUsed = !!poolingFile) =>
    new Fields((isUsed && (await readJson(source, path))) || {}, path, "invalid-file");
  const [tokenizer, transformer, model, poolingValues] = await Promise.all([
    read("tokenizer_config.json", true),
    read("sentence_bert_config.json"),
    read("config_sentence_transformers.json"),
    poolingFile ? readJson(source, poolingFile) : {},
  ]);
  if (!poolingValues)
    throw invalidFile(source, MODULES_FILE, `names a Pooling module, but ${poolingFile} is not there`);
  const pooling = new Fields(poolingValues, poolingFile ?? "", "invalid-file");

  transformer.withDefaults({ transformer_task: TASK }).choice("transformer_task", { [TASK]: true });
  if (transformer.section("modality_config").has("message"))
    throw transformer.unsupported(
      "modality_config",
      "texts that go through a chat template are not supported",
    );
  if (!transformer.section("processing_kwargs").isEmpty)
    throw transformer.unsupported("processing_kwargs", "none is supported");
  const promptName = model.optional("default_prompt_name", aString);
  const prompt = promptName === undefined ? "" : model.section("prompts").text(promptName);
  if (prompt && pooling.is("include_prompt", false))
    throw pooling.unsupported("include_prompt", "the default prompt cannot be left out of the pooling");

  return {
    prompt,
    lowerCase: transformer.is("do_lower_case", true),
    maxTokens:
      transformer.optional("max_seq_length", aLength) ??
      tokenizer.optional("model_max_length", aLength) ??
      Infinity,
    keepsEnd: tokenizer.is("truncation_side", "left"),
    modes: readModes(pooling),
    normalize,
    dimensions: model.optional("truncate_dim", aLength),
  };
}

function readModules(source: Source, text: string): { poolingFile: string; normalize: boolean } {
  const modules = parseJson(source, MODULES_FILE, text);
  if (!Array.isArray(modules) || !modules.every(anObject.accepts))
    throw invalidFile(source, MODULES_FILE, "does not hold a list of modules");

  // The package's own classes have moved between its versions. Another package's may do anything.
  const kinds = modules.map(({ type }) => String(type).replace(/^sentence_transformers\..*\./, ""));
  const [modelFolder, poolingFolder = ""] = modules.map(({ path }) => String(path ?? ""));
  if (!/^Transformer,Pooling(,Normalize)?$/.test(kinds.join()) || modelFolder) {
    const supported =
      "a Transformer in the model's own folder, Pooling and perhaps Normalize are supported, in that order";
    throw new ShaderLMError(
      "unsupported-config",
      `${MODULES_FILE} lists the modules ${kinds.join(", ") || "(none)"}; ${supported}.`,
    );
  }
  if (!/^\w[\w.-]*$/.test(poolingFolder))
    throw invalidFile(
      source,
      MODULES_FILE,
      `puts Pooling in "${poolingFolder}", which is no folder beside it`,
    );
  return { poolingFile: `${poolingFolder}/config.json`, normalize: kinds.length === 3 };
}

function readModes(pooling: Fields): PoolingMode[] {
  const known = Object.keys(MODE_FLAGS) as PoolingMode[];
  const flagged = known.filter((mode) => pooling.flag(MODE_FLAGS[mode]));
  const modes = [pooling.optional("pooling_mode", someModes) ?? flagged].flat() as PoolingMode[];
  if (modes.every((mode) => known.includes(mode))) return modes.length > 0 ? modes : ["mean"];
  throw pooling.unsupported("pooling_mode", `the supported values are ${known.join(", ")}`);
}
