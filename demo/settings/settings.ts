/** What the visitor has set, as typed. A field that is empty or not valid leaves the choice to the model or the engine. */

import { type ChatCompletionRequest, type EngineInfo, type EngineOptions, ShaderLMError } from "shaderlm";
import { chosen, suggestionFor } from "../loading/choice.ts";
import { pageMemoryBytes } from "../loading/gpu.ts";
import { loaded } from "../loading/loaded.ts";
import type { Sampling } from "../loading/suggestions.ts";
import { remembered } from "../remembered.ts";
import { type NumberName, readChoice, readNumber, readSchema } from "./rules.ts";

const DEFAULTS = {
  systemPrompt: "",
  isReasoning: false,
  temperature: "",
  topP: "",
  topK: "",
  minP: "",
  repetitionPenalty: "",
  presencePenalty: "",
  maxTokens: "",
  seed: "",
  schema: "",
  pictureDetail: "auto",
  quantization: "auto",
  contextLength: "",
  kernels: "auto",
  speechModel: "",
  spokenLanguage: "",
  theme: "system",
};

/** The models that the "Speech model" field suggests. The first is the default. */
export const SPEECH_MODELS = ["openai/whisper-base", "openai/whisper-tiny", "openai/whisper-small"] as const;

export type Settings = typeof DEFAULTS;

export const settings = remembered("shaderlm-settings", DEFAULTS);

export function change(fields: Partial<Settings>): void {
  settings.value = { ...settings.value, ...fields };
}

const numberIn = (name: NumberName) => readNumber(name, settings.value[name]).value;

export const pictureDetail = () => readChoice("pictureDetail", settings.value.pictureDetail);

export function loadOptions(): EngineOptions {
  return {
    quantization: readChoice("quantization", settings.value.quantization),
    contextLength: numberIn("contextLength"),
    kernels: readChoice("kernels", settings.value.kernels),
    ...(pageMemoryBytes && { maxMemoryBytes: pageMemoryBytes }),
  };
}

/** The load setting that is not valid, if any. */
export function faultyLoadSetting(): NumberName | undefined {
  return readNumber("contextLength", settings.value.contextLength).fault ? "contextLength" : undefined;
}

/** What the makers publish for the loaded model, or before a load for the chosen one. It fills the empty fields. */
export function publishedSampling(info = loaded.value?.engine.info): Sampling {
  const { isReasoning } = settings.value;
  const suggestion = suggestionFor(loaded.value?.choice ?? chosen.value);
  if (suggestion) return (isReasoning && suggestion.reasoningSampling) || suggestion.sampling;
  return info?.recommendedSampling?.[isReasoning ? "thinkingOn" : "thinkingOff"] ?? {};
}

/** The request fields that the settings give, but for the schema. `info` is the loaded model's. */
export function requestOptions(info: EngineInfo): Omit<ChatCompletionRequest, "messages"> {
  const published = publishedSampling(info);
  return {
    temperature: numberIn("temperature") ?? published.temperature,
    top_p: numberIn("topP") ?? published.top_p,
    top_k: numberIn("topK") ?? published.top_k,
    min_p: numberIn("minP") ?? published.min_p,
    repetition_penalty: numberIn("repetitionPenalty") ?? published.repetition_penalty,
    presence_penalty: numberIn("presencePenalty") ?? published.presence_penalty,
    max_tokens: numberIn("maxTokens"),
    seed: numberIn("seed"),
    chat_template_kwargs: { enable_thinking: settings.value.isReasoning },
  };
}

/** Throws on a schema that is not JSON, since a reply that ignored it would mislead. */
export function replySchema(): Record<string, unknown> | undefined {
  const { value, fault } = readSchema(settings.value.schema);
  if (fault) throw new ShaderLMError("invalid-request", `The JSON schema in the settings is ${fault}`);
  return value;
}
