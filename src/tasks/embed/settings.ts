/**
 * What a checkpoint's sentence-transformers files say is done around its model. Anything there that would
 * give other vectors than ours is refused by name.
 */

import { ShaderLMError } from "../../error.ts";
import { anObject } from "../../fields.ts";
import type { PoolingMode } from "../../graph/operations.ts";
import { invalidFile } from "../../sources/invalid-file.ts";
import type { Source } from "../../sources/source.ts";
import { readJson } from "../../sources/text-files.ts";

const MODULES_FILE = "modules.json";
const TRANSFORMER_FILE = "sentence_bert_config.json";
const MODEL_FILE = "config_sentence_transformers.json";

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

type Values = Record<string, unknown>;

/** `modulesText` is that of modules.json. Without it, sentence-transformers takes the mean and reads no file of its own. */
export async function readSettings(
  source: Source,
  modulesText: string | undefined,
): Promise<EmbeddingSettings> {
  const modules = modulesText === undefined ? undefined : readModules(source, modulesText);
  const optional = async (path?: string) => (path && (await readJson(source, path))) || {};
  const [tokenizer, transformer, model, pooling] = await Promise.all([
    optional("tokenizer_config.json"),
    optional(modules && TRANSFORMER_FILE),
    optional(modules && MODEL_FILE),
    modules ? readJson(source, modules.poolingFile) : ({ pooling_mode: "mean" } as Values),
  ]);
  const poolingFile = modules?.poolingFile ?? "";
  if (!pooling)
    throw invalidFile(source, MODULES_FILE, `names a Pooling module, but ${poolingFile} is not there`);

  if ((transformer.transformer_task ?? "feature-extraction") !== "feature-extraction")
    throw unsupported(TRANSFORMER_FILE, `the task ${JSON.stringify(transformer.transformer_task)}`);
  if (Object(transformer.modality_config).message)
    throw unsupported(TRANSFORMER_FILE, "texts to go through a chat template");
  if (Object.keys(Object(transformer.processing_kwargs)).length > 0)
    throw unsupported(TRANSFORMER_FILE, "processing_kwargs");

  const promptName = model.default_prompt_name;
  const prompt = typeof promptName === "string" ? Object(model.prompts)[promptName] : "";
  if (typeof prompt !== "string")
    throw invalidFile(
      source,
      MODEL_FILE,
      `has no prompt ${JSON.stringify(promptName)}, which is its default`,
    );
  if (prompt && pooling.include_prompt === false)
    throw unsupported(poolingFile, "the default prompt to be left out of the pooling (include_prompt)");

  const count = (file: string, values: Values, key: string): number | undefined => {
    const value = values[key] ?? undefined;
    if (value === undefined || (Number.isInteger(value) && Number(value) > 0))
      return value as number | undefined;
    throw invalidFile(
      source,
      file,
      `gives "${key}" as ${JSON.stringify(value)}, which is no whole number above 0`,
    );
  };
  return {
    prompt,
    lowerCase: transformer.do_lower_case === true,
    maxTokens:
      count(TRANSFORMER_FILE, transformer, "max_seq_length") ??
      count("tokenizer_config.json", tokenizer, "model_max_length") ??
      Infinity,
    keepsEnd: tokenizer.truncation_side === "left",
    modes: readModes(poolingFile, pooling),
    normalize: modules?.normalize ?? false,
    dimensions: count(MODEL_FILE, model, "truncate_dim"),
  };
}

function readModules(source: Source, text: string): { poolingFile: string; normalize: boolean } {
  let modules: unknown;
  try {
    modules = JSON.parse(text);
  } catch (cause) {
    throw invalidFile(source, MODULES_FILE, `is not valid JSON: ${(cause as Error).message}`, cause);
  }
  if (!Array.isArray(modules) || !modules.every(anObject.accepts))
    throw invalidFile(source, MODULES_FILE, "does not hold a list of modules");

  // The package's own classes have moved between its versions. Another package's may do anything.
  const kinds = modules.map(({ type }) => String(type).replace(/^sentence_transformers\..*\./, ""));
  if (!/^Transformer,Pooling(,Normalize)?$/.test(kinds.join())) {
    const supported = "Transformer, Pooling and perhaps Normalize are supported, in that order";
    const message = `${MODULES_FILE} lists the modules ${kinds.join(", ") || "(none)"}; ${supported}.`;
    throw new ShaderLMError("unsupported-config", message);
  }
  const [modelFolder, poolingFolder = ""] = modules.map(({ path }) => String(path ?? ""));
  if (modelFolder) throw unsupported(MODULES_FILE, `the model in the folder ${modelFolder}`);
  if (!/^\w[\w.-]*$/.test(poolingFolder))
    throw invalidFile(
      source,
      MODULES_FILE,
      `puts Pooling in "${poolingFolder}", which is no folder beside it`,
    );
  return { poolingFile: `${poolingFolder}/config.json`, normalize: kinds.length === 3 };
}

function readModes(file: string, pooling: Values): PoolingMode[] {
  const known = Object.keys(MODE_FLAGS) as PoolingMode[];
  const listed = [pooling.pooling_mode ?? known.filter((mode) => pooling[MODE_FLAGS[mode]])].flat();
  const modes = listed.map((name) => {
    const mode = known.find((each) => each === name);
    if (!mode) throw unsupported(file, `the pooling mode ${JSON.stringify(name)}`);
    return mode;
  });
  return modes.length > 0 ? modes : ["mean"];
}

function unsupported(file: string, what: string): ShaderLMError {
  return new ShaderLMError("unsupported-config", `${file} asks for ${what}, which is not supported.`);
}
