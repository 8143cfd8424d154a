/** Turns a Responses request into a chat request. The chat request checks the values that it takes as they are. */
import { ShaderLMError } from "../../error.ts";
import {
  aBoolean,
  anObject,
  aString,
  Fields,
  integerFrom,
  type Json,
  numberFrom,
  oneOf,
  rule,
} from "../../fields.ts";
import { RequestBudget } from "../budget.ts";
import type { ChatCompletionRequest, ResponseFormat } from "../completion-types.ts";
import type { FieldNames } from "./field-names.ts";
import { readInput } from "./input.ts";
import { readTools } from "./tools.ts";
import { EFFORTS, type ResponseSettings, type TextFormat } from "./types.ts";

const CODE = "invalid-request";
const LOGPROBS = "message.output_text.logprobs";
const ENCRYPTED_REASONING = "reasoning.encrypted_content";

const SEND_HISTORY = `Send the whole conversation in "input", with the "output" of each earlier response.`;
/** The fields that need a server's stored state, each with what to do instead. */
const STATEFUL_FIELDS = {
  previous_response_id: SEND_HISTORY,
  conversation: SEND_HISTORY,
  background: "Leave it out, and wait for the reply or stream it.",
  prompt: `Send the template's text in "instructions" or "input".`,
};

/** Fields of the chat request that keep their name and meaning. */
const CHAT_FIELDS = [
  "add_generation_prompt",
  "chat_template_kwargs",
  "continue_final_message",
  "frequency_penalty",
  "ignore_eos",
  "logit_bias",
  "min_p",
  "model",
  "prediction",
  "presence_penalty",
  "priority",
  "repetition_penalty",
  "seed",
  "stop",
  "top_k",
  "truncation",
] satisfies (keyof ChatCompletionRequest)[];

/** Labels, and settings of OpenAI's storage, cache, billing and hosted tools. None changes the answer. */
const NO_EFFECT_FIELDS = [
  "client_metadata",
  "max_tool_calls",
  "prompt_cache_key",
  "prompt_cache_retention",
  "safety_identifier",
  "service_tier",
  "storage_routing",
  "user",
];

const anyValue = rule<unknown>("any value", () => true);
const aSummary = oneOf("auto", "concise", "detailed");
const someIncludes = rule<string[]>(
  `an array of OpenAI's names, such as "${LOGPROBS}"`,
  (value) => Array.isArray(value) && value.every(anInclude.accepts),
);
/** All but the first two are about items that no reply here has. */
const anInclude = oneOf(
  LOGPROBS,
  ENCRYPTED_REASONING,
  "code_interpreter_call.outputs",
  "computer_call_output.output.image_url",
  "file_search_call.results",
  "message.input_image.image_url",
  "web_search_call.action.sources",
  "web_search_call.results",
);

export interface ResponsesRequest {
  chat: ChatCompletionRequest;
  settings: ResponseSettings;
  stream: boolean;
  wantsEncryptedReasoning: boolean;
}

/** It notes in `names` where each message, part, call and tool came from. */
export function readResponsesRequest(body: unknown, names: FieldNames): ResponsesRequest {
  const fields = new Fields(body, "the request", CODE);
  refuseState(fields);
  const budget = new RequestBudget();
  const tools = readTools(fields, budget, names);
  const messages = readInput(fields, budget, names);
  const include = fields.optional("include", someIncludes) ?? [];
  const settings: ResponseSettings = {
    ...tools.settings,
    instructions: fields.optional("instructions", aString) ?? null,
    max_output_tokens: fields.optional("max_output_tokens", integerFrom(1)) ?? null,
    metadata: budget.copy(fields.optional("metadata", anObject) ?? {}, "metadata") as Record<string, string>,
    parallel_tool_calls: fields.optional("parallel_tool_calls", aBoolean) ?? true,
    reasoning: readReasoning(fields.section("reasoning")),
    temperature: fields.optional("temperature", numberFrom(0, 100)) ?? null,
    top_p: fields.optional("top_p", numberFrom(0, 1)) ?? null,
    text: readText(fields.section("text")),
    top_logprobs: fields.optional("top_logprobs", integerFrom(0, 20)) ?? 0,
    truncation: fields.has("truncation") && !fields.is("truncation", "disabled") ? "auto" : "disabled",
  };
  const chat: ChatCompletionRequest = {
    ...(Object.fromEntries(CHAT_FIELDS.map((key) => [key, fields.optional(key, anyValue)])) as Json),
    ...tools.chat,
    messages,
    max_tokens: settings.max_output_tokens,
    parallel_tool_calls: settings.parallel_tool_calls,
    reasoning_effort: settings.reasoning.effort,
    temperature: settings.temperature,
    top_p: settings.top_p,
    response_format: chatFormat(settings.text.format),
    logprobs: include.includes(LOGPROBS) || settings.top_logprobs > 0,
    top_logprobs: settings.top_logprobs,
  };
  const stream = fields.flag("stream");
  const isStateless = fields.optional("store", aBoolean) === false;
  refuseTheRest(fields);
  return {
    chat,
    settings,
    stream,
    wantsEncryptedReasoning: isStateless || include.includes(ENCRYPTED_REASONING),
  };
}

function refuseState(fields: Fields): void {
  for (const [key, remedy] of Object.entries(STATEFUL_FIELDS)) {
    if (fields.has(key) && !fields.is(key, false))
      throw new ShaderLMError(CODE, `"${key}" is not supported, since nothing is stored. ${remedy}`);
  }
}

function refuseTheRest(fields: Fields): void {
  const streamOptions = fields.section("stream_options");
  streamOptions.skip("include_obfuscation", "include_usage");
  streamOptions.refuseTheRest();
  const cacheOptions = fields.section("prompt_cache_options");
  cacheOptions.skip("mode", "ttl", "comparison_response_id");
  cacheOptions.refuseTheRest({ prewarm: false });
  fields.skip(...NO_EFFECT_FIELDS);
  fields.refuseTheRest({ background: false, context_management: [], n: 1 });
}

function readReasoning(fields: Fields): ResponseSettings["reasoning"] {
  const effort = fields.optional("effort", oneOf(...EFFORTS)) ?? null;
  const olderSummary = fields.optional("generate_summary", aSummary);
  const summary = fields.optional("summary", aSummary) ?? olderSummary ?? null;
  fields.refuseTheRest({ context: "auto", mode: "standard" });
  return { effort, summary };
}

function readText(fields: Fields): ResponseSettings["text"] {
  const format = fields.has("format") ? readFormat(fields.section("format")) : { type: "text" as const };
  const verbosity = fields.optional("verbosity", oneOf("low", "medium", "high")) ?? "medium";
  fields.refuseTheRest();
  return { format, verbosity };
}

function readFormat(fields: Fields): TextFormat {
  const type = fields.required("type", oneOf("text", "json_object", "json_schema"));
  const format: TextFormat =
    type === "json_schema"
      ? {
          type,
          name: fields.optional("name", aString) ?? "response",
          description: fields.optional("description", aString),
          schema: fields.required("schema", anObject),
          strict: fields.flag("strict"),
        }
      : { type };
  fields.refuseTheRest();
  return format;
}

function chatFormat(format: TextFormat): ResponseFormat {
  if (format.type !== "json_schema") return format;
  const { type, ...json_schema } = format;
  return { type, json_schema };
}
