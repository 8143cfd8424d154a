/** A model's sampling defaults and end tokens, and how a request's own settings combine with them. */

import { aBoolean, aPositiveNumber, Fields, integerFrom, numberFrom, rule } from "../../fields.ts";
import type { Sampling } from "../../generation/types.ts";
import type { TextFiles } from "../../text/files.ts";

export interface GenerationConfig
  extends Pick<Sampling, "temperature" | "topK" | "topP" | "minP" | "repetitionPenalty"> {
  /** Whether a request that says nothing about sampling is sampled, rather than greedy. */
  samples: boolean;
  endTokens: number[];
}

/** transformers' default, which it leaves out of the files that it saves. */
const IMPLIED_TOP_K = 50;

const someEndTokens = rule<number | number[]>("a token id or a list of them", (value) =>
  [value].flat().every(Number.isInteger),
);

export async function loadGenerationConfig(files: TextFiles): Promise<GenerationConfig> {
  const own = await files.readJson("generation_config.json");
  const ownFields = own && new Fields(own, "generation_config.json");
  // As in transformers, config.json stands in for a missing file.
  const fields = ownFields ?? (await modelConfigFields(files));
  let endTokens = fields.optional("eos_token_id", someEndTokens);
  if (own) endTokens ??= (await modelConfigFields(files)).optional("eos_token_id", someEndTokens);

  const samples = fields.optional("do_sample", aBoolean) ?? false;
  return {
    samples,
    temperature: fields.optional("temperature", numberFrom(0, 100)) ?? 1,
    // A greedy model gets no implied top-k, so that a request's temperature acts alone.
    topK: fields.optional("top_k", integerFrom(-1)) ?? (samples ? IMPLIED_TOP_K : 0),
    topP: fields.optional("top_p", numberFrom(0, 1)) ?? 1,
    minP: fields.optional("min_p", numberFrom(0, 1)) ?? 0,
    repetitionPenalty: fields.optional("repetition_penalty", aPositiveNumber) ?? 1,
    endTokens: [endTokens ?? []].flat(),
  };
}

/** A multimodal config keeps its language model's settings under `text_config`. */
async function modelConfigFields(files: TextFiles): Promise<Fields> {
  const config = (await files.readJson("config.json")) ?? {};
  const stated = Object.entries(config).filter(([, value]) => value !== null);
  const merged = { ...Object(config.text_config), ...Object.fromEntries(stated) };
  return new Fields(merged, "config.json");
}

export function chooseSampling(asked: Partial<Sampling>, config: GenerationConfig): Sampling {
  const asksToSample = [asked.topK, asked.topP, asked.minP].some((filter) => filter !== undefined);
  const temperature = asked.temperature ?? (config.samples || asksToSample ? config.temperature : 0);
  const topP = asked.topP ?? config.topP;
  return {
    // A top-p of zero keeps only the likeliest token, which is greedy.
    temperature: topP === 0 ? 0 : temperature,
    topK: Math.max(asked.topK ?? config.topK, 0),
    topP,
    minP: asked.minP ?? config.minP,
    repetitionPenalty: asked.repetitionPenalty ?? config.repetitionPenalty,
    frequencyPenalty: asked.frequencyPenalty ?? 0,
    presencePenalty: asked.presencePenalty ?? 0,
    logitBias: asked.logitBias ?? new Map(),
    seed: asked.seed ?? Math.floor(Math.random() * Number.MAX_SAFE_INTEGER),
  };
}
