/**
 * Checks a request body and copies it into plain data. This happens in the caller's thread before
 * anything is awaited, so the caller may change its messages as soon as `create` returns.
 */
import { ShaderLMError } from "../error.ts";
import type { Message } from "../text/chat-template.ts";
import type { Prompt, Settings } from "./backend.ts";
import {
  aBoolean,
  anObject,
  aPositiveNumber,
  aSignal,
  aString,
  check,
  Fields,
  integerFrom,
  numberFrom,
  oneOf,
  rule,
} from "./fields.ts";

export interface CheckedRequest {
  prompt: Prompt;
  settings: Settings;
  stream: boolean;
  includeUsage: boolean;
}

const CODE = "invalid-request";
const MAX_STOP_STRINGS = 64;
const MAX_STOP_LENGTH = 1000;

/** Clients send these without being asked to. */
const HARMLESS_FIELDS = {
  n: 1,
  best_of: 1,
  echo: false,
  logprobs: false,
  top_logprobs: 0,
  tools: [],
  tool_choice: "none",
  response_format: { type: "text" },
  store: false,
};

const isList = (value: unknown) =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
const someIds = rule<ArrayLike<unknown>>("an array of token ids", isList);
const aPrompt = rule<string | ArrayLike<unknown>>(
  "a string or an array of token ids",
  (value) => typeof value === "string" || isList(value),
);
const someMessages = rule<unknown[]>(
  "an array of one or more messages",
  (value) => Array.isArray(value) && value.length > 0,
);
const someContent = rule<string | unknown[]>(
  "a string or an array of text parts",
  (value) => typeof value === "string" || Array.isArray(value),
);
const someStops = rule<string | string[]>(
  `a string of 1 to ${MAX_STOP_LENGTH} characters, or an array of up to ${MAX_STOP_STRINGS} of them`,
  (value) => {
    const stops = [value].flat();
    const fits = (stop: unknown) => typeof stop === "string" && stop !== "" && stop.length <= MAX_STOP_LENGTH;
    return stops.length <= MAX_STOP_STRINGS && stops.every(fits);
  },
);

export function readChatRequest(body: unknown, vocabularySize: number): CheckedRequest {
  const fields = new Fields(body, "the request", CODE);
  const messages = Array.from(fields.required("messages", someMessages), readMessage);
  const variables = readTemplateVariables(fields.optional("chat_template_kwargs", anObject) ?? {});
  return readCommonFields(fields, { kind: "chat", messages, variables }, vocabularySize);
}

export function readCompletionRequest(body: unknown, vocabularySize: number): CheckedRequest {
  const fields = new Fields(body, "the request", CODE);
  const given = fields.required("prompt", aPrompt);
  const prompt: Prompt =
    typeof given === "string"
      ? { kind: "text", text: given }
      : { kind: "ids", ids: readIds(given, "prompt", vocabularySize) };
  return readCommonFields(fields, prompt, vocabularySize);
}

export function readSignal(options: unknown): AbortSignal | undefined {
  const fields = new Fields(options ?? {}, "the request's options", CODE);
  const signal = fields.optional("signal", aSignal);
  fields.refuseTheRest();
  return signal;
}

export function readIds(ids: unknown, name: string, vocabularySize: number): number[] {
  const anId = tokenId(vocabularySize);
  return Array.from(check(ids, someIds, name, CODE), (id, index) =>
    check(id, anId, `${name}[${index}]`, CODE),
  );
}

function tokenId(vocabularySize: number) {
  return rule<number>(
    `a token id from 0 to ${vocabularySize - 1}`,
    (id) => Number.isInteger(id) && Number(id) >= 0 && Number(id) < vocabularySize,
  );
}

function readCommonFields(fields: Fields, prompt: Prompt, vocabularySize: number): CheckedRequest {
  // Both are labels, with nothing to honour.
  fields.optional("model", aString);
  fields.optional("user", aString);

  const maxTokens = fields.optional("max_tokens", integerFrom(1));
  const settings: Settings = {
    maxTokens: fields.optional("max_completion_tokens", integerFrom(1)) ?? maxTokens,
    stop: [fields.optional("stop", someStops) ?? []].flat(),
    ignoreEos: fields.optional("ignore_eos", aBoolean) ?? false,
    sampling: {
      temperature: fields.optional("temperature", numberFrom(0, 100)),
      topK: fields.optional("top_k", integerFrom(-1)),
      topP: fields.optional("top_p", numberFrom(0, 1)),
      minP: fields.optional("min_p", numberFrom(0, 1)),
      repetitionPenalty: fields.optional("repetition_penalty", aPositiveNumber),
      frequencyPenalty: fields.optional("frequency_penalty", numberFrom(-2, 2)),
      presencePenalty: fields.optional("presence_penalty", numberFrom(-2, 2)),
      logitBias: readLogitBias(fields.optional("logit_bias", anObject) ?? {}, vocabularySize),
      seed: fields.optional("seed", rule<number>("a safe integer", Number.isSafeInteger)),
    },
  };
  const stream = fields.optional("stream", aBoolean) ?? false;
  const streamOptions = new Fields(fields.optional("stream_options", anObject) ?? {}, "stream_options", CODE);
  const includeUsage = streamOptions.optional("include_usage", aBoolean) ?? false;
  streamOptions.refuseTheRest();
  fields.refuseTheRest(HARMLESS_FIELDS);
  return { prompt, settings, stream, includeUsage };
}

function readMessage(message: unknown, index: number): Message {
  const path = `messages[${index}]`;
  const fields = new Fields(message, path, CODE);
  const role = fields.required("role", oneOf("system", "developer", "user", "assistant"));
  const content = fields.required("content", someContent);
  const name = fields.optional("name", aString);
  fields.refuseTheRest({ tool_calls: [], annotations: [] });
  return {
    role: role === "developer" ? "system" : role,
    // Most templates take only strings.
    content: typeof content === "string" ? content : joinTextParts(content, path),
    ...(name === undefined ? {} : { name }),
  };
}

function joinTextParts(parts: unknown[], path: string): string {
  const texts = Array.from(parts, (part, index) => {
    const fields = new Fields(part, `${path}.content[${index}]`, CODE);
    fields.required("type", oneOf("text"));
    const text = fields.required("text", aString);
    fields.refuseTheRest();
    return text;
  });
  return texts.join("");
}

function readTemplateVariables(variables: Record<string, unknown>): Record<string, unknown> {
  if ("messages" in variables) throw new ShaderLMError(CODE, `chat_template_kwargs cannot set "messages".`);
  try {
    // Not structuredClone, which refuses the proxies that UI frameworks wrap their state in.
    return JSON.parse(
      JSON.stringify(variables, (key, value) => {
        if (typeof value === "function") throw new TypeError(`"${key}" is a function`);
        return value;
      }),
    );
  } catch (cause) {
    throw new ShaderLMError(CODE, `chat_template_kwargs must be JSON data (${cause}).`, { cause });
  }
}

function readLogitBias(biases: Record<string, unknown>, vocabularySize: number): Map<number, number> {
  const anId = tokenId(vocabularySize);
  const aBias = numberFrom(-100, 100);
  return new Map(
    Object.entries(biases).map(([key, bias]) => [
      check(/^\d+$/.test(key) ? Number(key) : key, anId, "A key of logit_bias", CODE),
      check(bias, aBias, `logit_bias[${key}]`, CODE),
    ]),
  );
}
