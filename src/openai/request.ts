/**
 * Checks a request body and copies it into plain data. This happens in the caller's thread before
 * anything is awaited, so the caller may change its messages as soon as `create` returns.
 */
import { ShaderLMError } from "../error.ts";
import { anObject, aPositiveNumber, check, Fields, integerFrom, numberFrom, rule } from "../fields.ts";
import type { Chat, Settings, TextOrIds } from "../protocol/backend.ts";
import { RequestBudget } from "./budget.ts";
import { aLabel, readMessages, readPrediction, readReplyRules, readTruncation } from "./chat-request.ts";

export interface CheckedRequest<Prompt> {
  prompt: Prompt;
  settings: Settings;
  stream: boolean;
  includeUsage: boolean;
}

const CODE = "invalid-request";
const MAX_STOP_STRINGS = 64;
const MAX_STOP_LENGTH = 1000;
const MAX_CHOICES = 128;
const MAX_PROMPTS = 128;
const MAX_IDS = 2 ** 22;
const aLogprobCount = integerFrom(0, 20);
const aSafeInteger = rule<number>("a safe integer", Number.isSafeInteger);

/** Unsupported fields that clients send by default, each with the value at which it has no effect. */
const HARMLESS_FIELDS = {
  best_of: 1,
  echo: false,
  suffix: "",
  top_logprobs: 0,
  tools: [],
  tool_choice: "none",
  response_format: { type: "text" },
  modalities: ["text"],
  include_reasoning: true,
};

/** Labels, and settings for a provider's storage, billing, caching and routing. */
const NO_EFFECT = [
  ...["model", "user", "metadata", "safety_identifier", "store", "service_tier", "verbosity"],
  ...["prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "cache_control"],
  // OpenRouter's
  ...["models", "provider", "session_id", "usage"],
];

export const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
const someIds = rule<ArrayLike<unknown>>(
  `an array of token ids, up to ${MAX_IDS}`,
  (value) => isList(value) && value.length <= MAX_IDS,
);
const someStops = rule<string | string[]>(
  `a string of 1 to ${MAX_STOP_LENGTH} characters, or an array of up to ${MAX_STOP_STRINGS} of them`,
  (value) => {
    const stops: unknown[] = Array.isArray(value) ? value : [value];
    const fits = (stop: unknown) => typeof stop === "string" && stop !== "" && stop.length <= MAX_STOP_LENGTH;
    return stops.length <= MAX_STOP_STRINGS && stops.every(fits);
  },
);

export function readChatRequest(body: unknown, vocabularySize: number): CheckedRequest<Chat> {
  const fields = new Fields(body, "the request", CODE);
  const budget = new RequestBudget();
  const rules = readReplyRules(fields, budget);
  const conversation = readMessages(fields, budget);
  const continuesMessage = fields.flag("continue_final_message");
  fields.optional(
    "add_generation_prompt",
    rule(`the opposite of "continue_final_message"`, (value) => value === !continuesMessage),
  );
  const variables = budget.copySetup(
    fields.optional("chat_template_kwargs", anObject) ?? {},
    "chat_template_kwargs",
  );
  if ("messages" in variables) throw new ShaderLMError(CODE, `chat_template_kwargs cannot set "messages".`);
  const reasoningEffort = fields.optional("reasoning_effort", aLabel);
  const truncating = readTruncation(fields);

  const wantsLogprobs = fields.flag("logprobs");
  const topLogprobs = fields.optional("top_logprobs", aLogprobCount) ?? 0;
  if (topLogprobs > 0 && !wantsLogprobs)
    throw new ShaderLMError(CODE, `"top_logprobs" needs "logprobs": true.`);

  const request = readCommonFields(fields, vocabularySize, wantsLogprobs ? topLogprobs : undefined, budget);
  const { maxTokens, ignoreEos } = request.settings;
  if (ignoreEos && (rules.schema || rules.strictCalls)) {
    const others = `a "response_format", a forced call or a strict tool, which must be able to end`;
    throw new ShaderLMError(CODE, `"ignore_eos" cannot go with ${others}.`);
  }
  const truncation = truncating && { ...truncating, maxTokens };
  return {
    ...request,
    prompt: {
      kind: "chat",
      ...conversation,
      continuesMessage,
      variables,
      reasoningEffort,
      rules,
      truncation,
    },
  };
}

export function readCompletionRequest(body: unknown, vocabularySize: number): CheckedRequest<TextOrIds[]> {
  const fields = new Fields(body, "the request", CODE);
  // The lists' total is checked before any of them is copied.
  const given = (body as { prompt?: unknown }).prompt;
  const lists = Array.isArray(given) && given.length <= MAX_PROMPTS ? given.filter(isList) : [];
  if (lists.reduce((sum, ids) => sum + ids.length, 0) > MAX_IDS)
    throw fields.invalid("prompt", `lists of up to ${MAX_IDS} token ids in all`);
  const prompt = readInputs(fields, "prompt", MAX_PROMPTS, vocabularySize);
  const aCountOrFalse = rule<number | false>(
    aLogprobCount.expected,
    (value) => value === false || aLogprobCount.accepts(value),
  );
  const logprobs = fields.optional("logprobs", aCountOrFalse);
  return { ...readCommonFields(fields, vocabularySize, logprobs === false ? undefined : logprobs), prompt };
}

/** Reads a field that holds one text or list of token ids, or up to `most` of them. */
export function readInputs(fields: Fields, key: string, most: number, vocabularySize: number): TextOrIds[] {
  type Given = string | ArrayLike<unknown>;
  const isOne = (given: Given) => typeof given === "string" || typeof given[0] === "number";
  const someInputs = rule<Given>(
    `a string, an array of token ids, or an array of 1 to ${most} of either`,
    (value) => {
      if (!isList(value)) return typeof value === "string";
      return isOne(value) || (value.length > 0 && value.length <= most);
    },
  );
  const given = fields.required(key, someInputs);
  return Array.from(isOne(given) ? [given] : given, (each, index) =>
    typeof each === "string" ? each : readIds(each, isOne(given) ? key : `${key}[${index}]`, vocabularySize),
  );
}

export function readIds(ids: unknown, name: string, vocabularySize: number): number[] {
  const anId = tokenId(vocabularySize);
  const list = Array.from(check(ids, someIds, name, CODE));
  const wrong = list.findIndex((id) => !anId.accepts(id));
  if (wrong >= 0) check(list[wrong], anId, `${name}[${wrong}]`, CODE);
  return list as number[];
}

function tokenId(vocabularySize: number) {
  const last = vocabularySize - 1;
  return rule<number>(`a token id from 0 to ${last}`, integerFrom(0, last).accepts);
}

function readCommonFields(
  fields: Fields,
  vocabularySize: number,
  topLogprobs: number | undefined,
  budget = new RequestBudget(),
): Omit<CheckedRequest<never>, "prompt"> {
  fields.skip(...NO_EFFECT);
  const maxTokens = fields.optional("max_tokens", integerFrom(1));
  const settings: Settings = {
    choiceCount: fields.optional("n", integerFrom(1, MAX_CHOICES)) ?? 1,
    priority: fields.optional("priority", aSafeInteger) ?? 0,
    topLogprobs,
    maxTokens: fields.optional("max_completion_tokens", integerFrom(1)) ?? maxTokens,
    stop: [fields.optional("stop", someStops) ?? []].flat(),
    ignoreEos: fields.flag("ignore_eos"),
    prediction: readPrediction(fields, budget),
    sampling: {
      temperature: fields.optional("temperature", numberFrom(0, 100)),
      topK: fields.optional("top_k", integerFrom(-1)),
      topP: fields.optional("top_p", numberFrom(0, 1)),
      minP: fields.optional("min_p", numberFrom(0, 1)),
      repetitionPenalty: fields.optional("repetition_penalty", aPositiveNumber),
      frequencyPenalty: fields.optional("frequency_penalty", numberFrom(-2, 2)),
      presencePenalty: fields.optional("presence_penalty", numberFrom(-2, 2)),
      logitBias: readLogitBias(fields.optional("logit_bias", anObject) ?? {}, vocabularySize),
      seed: fields.optional("seed", aSafeInteger),
    },
  };
  const stream = fields.flag("stream");
  const streamOptions = fields.section("stream_options");
  const includeUsage = streamOptions.flag("include_usage");
  streamOptions.skip("include_obfuscation");
  streamOptions.refuseTheRest();
  fields.refuseTheRest(HARMLESS_FIELDS);
  return { settings, stream, includeUsage };
}

function readLogitBias(biases: Record<string, unknown>, vocabularySize: number): Map<number, number> {
  const anId = tokenId(vocabularySize);
  const aBias = numberFrom(-100, 100);
  return new Map(
    Object.keys(biases).map((key) => [
      check(/^\d+$/.test(key) ? Number(key) : key, anId, "A key of logit_bias", CODE),
      check(biases[key], aBias, `logit_bias[${key}]`, CODE),
    ]),
  );
}
