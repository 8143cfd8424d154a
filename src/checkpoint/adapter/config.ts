/** Reads PEFT's adapter_config.json, and refuses by name what adding `up * down` to the base would get wrong. */
import { ShaderLMError } from "../../error.ts";
import {
  anObject,
  aString,
  Fields,
  integerFrom,
  numberFrom,
  type Rule,
  rule,
  stringUpTo,
} from "../../fields.ts";
import { invalidFile } from "../../sources/invalid-file.ts";
import { ADAPTER_CONFIG_FILE as CONFIG_FILE, type Source } from "../../sources/source.ts";
import { parseJson, readText } from "../../sources/text-files.ts";
import { firstMatch } from "./patterns.ts";

/** Room for 100,000 trainable tokens, or a rank for each module of any model. */
const MAX_CONFIG_CHARACTERS = 2_000_000;
const MAX_LISTED_MODULES = 1000;
/** The widest published matrix has 28,672 inputs, so `down` still fits WebGPU's least binding. */
const aRank = integerFrom(1, 1024);
const anAlpha = numberFrom(-1e6, 1e6);
const aName = stringUpTo(1000);
const aTokenId = integerFrom(0, 2 ** 24);

const someNames = rule<string[]>(
  `a list of up to ${MAX_LISTED_MODULES} names`,
  (value) => Array.isArray(value) && value.length <= MAX_LISTED_MODULES && value.every(aName.accepts),
);
const someTokens = rule<number[]>(
  "a list of token ids",
  (value) => Array.isArray(value) && value.every(aTokenId.accepts),
);

const MERGE_FIRST = "Merge it with PEFT's merge_and_unload, and load the result";

/** The settings that make a LoRA into something else, unless they are null, false or empty. */
const VARIANTS = {
  use_dora: `DoRA is not supported. ${MERGE_FIRST}`,
  lora_bias: `a bias on lora_B is not supported. ${MERGE_FIRST}`,
  layer_replication: "replicated layers are not supported",
  alora_invocation_tokens: "activated LoRA (aLoRA) adapts only some tokens, and so cannot be merged",
  use_qalora: "QA-LoRA is not supported",
  use_bdlora: `block-diagonal LoRA is not supported. ${MERGE_FIRST}`,
  arrow_config: "Arrow routes between adapters, and so cannot be merged",
  kasa_config: `KaSA is not supported. ${MERGE_FIRST}`,
  monteclora_config: `MonteCLoRA is not supported. ${MERGE_FIRST}`,
};

/** The initialisations that leave the base's weights alone. PiSSA, OLoRA, CorDA, LoftQ and LoRA-GA do not. */
const PLAIN_INITIALIZATIONS = ["gaussian", "eva", "orthogonal", "mica", "nora"];

const TASKS = { CAUSAL_LM: false, SEQ_2_SEQ_LM: false, FEATURE_EXTRACTION: false, SEQ_CLS: true };

export interface AdapterConfig {
  /** The base, as the trainer named it. */
  readonly base: { readonly name: string; readonly revision: string | undefined };
  readonly isClassifier: boolean;
  /** `modules_to_save`: the modules of which the adapter trained a copy. */
  readonly copiedModules: readonly string[];
  /** `target_parameters`: the tensors that were adapted directly, such as stacked experts. */
  readonly targetParameters: readonly string[];
  /** Before 0.19, PEFT took every stack of experts for [experts, inputs, outputs]. It states its version since 0.18. */
  readonly takesStacksAsTransposed: boolean;
  /** `module` is a name in the base, without PEFT's prefix. */
  loraOf(module: string): { rank: number; scale: number };
  trainableTokensOf(module: string): readonly number[] | undefined;
}

/** Whether `name` is `end`, or ends with it after a dot. */
export const endsWithPath = (name: string, end: string): boolean => `.${name}`.endsWith(`.${end}`);

export async function readAdapterConfig(source: Source): Promise<AdapterConfig> {
  const values = await readValues(source);
  const file = `${CONFIG_FILE} of ${source.name}`;
  const config = new Fields(values, file).withDefaults({ r: 8, lora_alpha: 8 });
  if (!config.has("peft_type") && (config.has("lora_parameters") || config.has("fine_tune_type"))) {
    const message = `${source.name} holds an adapter of MLX, not of PEFT. Merge it with mlx_lm.fuse, and load the result.`;
    throw new ShaderLMError("unsupported-config", message);
  }
  if (config.text("peft_type") !== "LORA")
    throw config.unsupported("peft_type", "only LORA adapters are supported");
  for (const [key, reason] of Object.entries(VARIANTS)) {
    const value = values[key];
    if (Array.isArray(value) ? value.length > 0 : value)
      throw new ShaderLMError("unsupported-config", `${file} sets "${key}": ${reason}.`);
  }
  const initialization = values.init_lora_weights;
  if (aString.accepts(initialization) && !PLAIN_INITIALIZATIONS.includes(initialization.toLowerCase())) {
    const reason = `that initialisation changes the base's weights. Save the adapter with PEFT's path_initial_model_for_weight_conversion, or merge it`;
    throw config.unsupported("init_lora_weights", reason);
  }

  const rankOf = patterned(config, { key: "r", patternsKey: "rank_pattern", file }, aRank);
  const alphaOf = patterned(config, { key: "lora_alpha", patternsKey: "alpha_pattern", file }, anAlpha);
  const isRankStabilized = config.flag("use_rslora");
  return {
    base: {
      name: config.optional("base_model_name_or_path", aName)?.trim() ?? "",
      revision: config.optional("revision", aName) || undefined,
    },
    isClassifier: config.has("task_type") && config.choice("task_type", TASKS),
    copiedModules: config.optional("modules_to_save", someNames) ?? [],
    targetParameters: config.optional("target_parameters", someNames) ?? [],
    takesStacksAsTransposed: (config.optional("peft_version", aName) ?? "0.18").startsWith("0.18"),
    loraOf(module) {
      const rank = rankOf(module);
      return { rank, scale: alphaOf(module) / (isRankStabilized ? Math.sqrt(rank) : rank) };
    },
    trainableTokensOf(module) {
      const key = "trainable_token_indices";
      if (!anObject.accepts(values[key])) return config.optional(key, someTokens);
      const byModule = config.section(key);
      const own = byModule.keys.find((end) => endsWithPath(module, end));
      return own === undefined ? undefined : byModule.required(own, someTokens);
    },
  };
}

/** The base's name alone, which even an adapter that is refused has. */
export async function readBaseName(source: Source): Promise<string> {
  return String((await readValues(source)).base_model_name_or_path ?? "").trim();
}

async function readValues(source: Source): Promise<Record<string, unknown>> {
  const text = await readText(source, CONFIG_FILE);
  if (text === undefined) {
    const message = `${source.name} has no ${CONFIG_FILE}. An adapter is a folder that PEFT saved, not a model or a GGUF file.`;
    throw new ShaderLMError("model-not-found", message);
  }
  if (text.length > MAX_CONFIG_CHARACTERS)
    throw invalidFile(source, CONFIG_FILE, `is over the limit of ${MAX_CONFIG_CHARACTERS} characters`);
  const values = parseJson(source, CONFIG_FILE, text);
  if (anObject.accepts(values)) return values;
  throw invalidFile(source, CONFIG_FILE, "does not hold a JSON object");
}

/** A number for each module: that of the first pattern to match, or else the usual one. */
function patterned(
  config: Fields,
  { key, patternsKey, file }: Record<"key" | "patternsKey" | "file", string>,
  expectation: Rule<number>,
): (module: string) => number {
  const usual = config.required(key, expectation);
  const patterns = config.section(patternsKey);
  const numbers = new Map(patterns.keys.map((each) => [each, patterns.required(each, expectation)]));
  const patternOf = firstMatch(patterns.keys, (pattern, reason) => {
    const message = `In "${patternsKey}" of ${file}, the pattern ${JSON.stringify(pattern.slice(0, 60))} ${reason}.`;
    throw new ShaderLMError("unsupported-config", message);
  });
  return (module) => numbers.get(patternOf(module) ?? module) ?? usual;
}
