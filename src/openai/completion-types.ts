/** OpenAI's request, reply and chunk shapes, as far as the engine honours them. */

import type { ChatLogprobs, FinishReason, Usage } from "../protocol/reply-types.ts";
import type { Maybe } from "./maybe-types.ts";

interface CommonRequest {
  /** Accepted for clients that must send it. The loaded model answers. */
  model?: Maybe<string>;
  stream?: Maybe<boolean>;
  /** With `include_usage`, a stream ends with a chunk that has `usage` and no choices. */
  stream_options?: Maybe<{ include_usage?: Maybe<boolean> }>;
  /** The default is what is left of the context. */
  max_tokens?: Maybe<number>;
  /** OpenAI's newer name for `max_tokens`. It wins if both are given. */
  max_completion_tokens?: Maybe<number>;
  stop?: Maybe<string | readonly string[]>;
  seed?: Maybe<number>;
  /** Zero is greedy. Sampling defaults come from the model's generation_config.json. */
  temperature?: Maybe<number>;
  top_p?: Maybe<number>;
  /** Zero or -1 keeps every token. */
  top_k?: Maybe<number>;
  min_p?: Maybe<number>;
  /** As in transformers: over the prompt and the reply. */
  repetition_penalty?: Maybe<number>;
  frequency_penalty?: Maybe<number>;
  presence_penalty?: Maybe<number>;
  /** From token id to a number between -100 and 100 that is added to its logit. */
  logit_bias?: Maybe<Readonly<Record<string, number>>>;
  /** Keeps generating past the model's end tokens. */
  ignore_eos?: Maybe<boolean>;
  /** How many replies to give. They decode together, and share the prompt's KV cache. */
  n?: Maybe<number>;
  /** An integer. Of the requests that wait, the lowest starts first. The default is 0. */
  priority?: Maybe<number>;
  /** Text that the reply is likely to repeat, such as a file to edit. It makes the reply faster, and never changes it. */
  prediction?: Maybe<{ type: "content"; content: string | readonly TextPart[] }>;
}

export interface ToolCall {
  id: string;
  type: "function";
  /** `arguments` is a JSON object, as text. */
  function: { name: string; arguments: string };
}

export interface TextPart {
  type: "text";
  text: string;
}

/** For a model with the capability "images". */
export interface ImagePart {
  type: "image_url";
  image_url: {
    /** A `data:` URL, an address, a `Blob` or an `ImageBitmap`. */
    url: string | Blob | Bitmap;
    /** "low" makes one tile, or the model's fewest tokens. */
    detail?: "auto" | "low" | "high";
  };
  text?: undefined;
}

/** An `ImageBitmap`, described so that these declarations need no DOM types. */
interface Bitmap {
  readonly width: number;
  readonly height: number;
  close(): void;
}

export interface ChatMessage {
  /** "developer" is OpenAI's newer name for "system". */
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content: string | readonly (TextPart | ImagePart)[];
  name?: string;
  /** An assistant message's reasoning. The model's template decides which turns keep it. */
  reasoning_content?: string | null;
  tool_calls?: readonly ToolCall[] | null;
  /** A tool's message names the call that it answers. */
  tool_call_id?: string;
}

/** OpenAI's clients leave the content out of a message that only calls tools. */
type CallsOnlyMessage = Omit<ChatMessage, "content"> & { role: "assistant"; content?: null };

type JsonSchema = Readonly<Record<string, unknown>>;

export interface Tool {
  type: "function";
  function: {
    name: string;
    description?: string;
    parameters?: JsonSchema;
    /** Constrains the arguments to `parameters` even when the model chooses freely whether to call. */
    strict?: boolean | null;
  };
}

export type ToolChoice = "auto" | "none" | "required" | { type: "function"; function: { name: string } };

export type ResponseFormat =
  | { type: "text" | "json_object" }
  | {
      type: "json_schema";
      json_schema: { name?: string; description?: string; schema: JsonSchema; strict?: boolean | null };
    };

export interface ChatCompletionRequest extends CommonRequest {
  messages: readonly (ChatMessage | CallsOnlyMessage)[];
  tools?: Maybe<readonly Tool[]>;
  tool_choice?: Maybe<ToolChoice>;
  /** False ends the reply after one call. */
  parallel_tool_calls?: Maybe<boolean>;
  /** Constrains the content to JSON. A reasoning model may think first. */
  response_format?: Maybe<ResponseFormat>;
  /**
   * Drops the oldest turns of a conversation that is too long, and keeps the system prompt. "auto" drops as few as it
   * can. A ratio, from 0 to 1, drops down to that share of the context, so that the next turns find their prefix cached.
   */
  truncation?: Maybe<"auto" | "disabled" | { type: "retention_ratio"; retention_ratio: number }>;
  /**
   * The reply goes on from the last message, which must be the assistant's, and holds only the new text. If that
   * message has `reasoning_content` and no content, the reasoning goes on.
   */
  continue_final_message?: Maybe<boolean>;
  /** For vLLM's clients, which send `false` with `continue_final_message`. It can only be that field's opposite. */
  add_generation_prompt?: Maybe<boolean>;
  /** "none" switches thinking off, and any other level on, where the template has that switch. gpt-oss gets the level. */
  reasoning_effort?: Maybe<string>;
  logprobs?: Maybe<boolean>;
  /** How many of the likeliest tokens to list beside each token, up to 20. Needs `logprobs`. */
  top_logprobs?: Maybe<number>;
  /** Variables for the chat template, such as `enable_thinking`. */
  chat_template_kwargs?: Maybe<Readonly<Record<string, unknown>>>;
}

export interface CompletionRequest extends CommonRequest {
  /** Text, or token ids that are used as they are. */
  prompt: string | ArrayLike<number>;
  /** Asks for each token's log probability, and for this many of the likeliest tokens, up to 20. */
  logprobs?: Maybe<number>;
}

export interface CompletionLogprobs {
  tokens: string[];
  token_logprobs: number[];
  top_logprobs: Record<string, number>[];
  /** Where each token starts in the reply. */
  text_offset: number[];
}

interface Envelope<Kind extends string, Logprobs, Choice> {
  id: string;
  object: Kind;
  /** Seconds since 1970. */
  created: number;
  model: string;
  choices: (Choice & { index: number; logprobs: Logprobs | null })[];
}

export interface ReplyMessage {
  role: "assistant";
  /** Empty if the model only calls tools. */
  content: string;
  /** What a reasoning model thought first. */
  reasoning_content?: string;
  tool_calls?: ToolCall[];
  refusal: null;
}

export interface Delta {
  role?: "assistant";
  content?: string;
  reasoning_content?: string;
  /** A call's first piece has its `id`, `type` and `name`. The pieces of `arguments` are to be joined. */
  tool_calls?: {
    index: number;
    id?: string;
    type?: "function";
    function: { name?: string; arguments: string };
  }[];
}

export interface ChatCompletion
  extends Envelope<"chat.completion", ChatLogprobs, { message: ReplyMessage; finish_reason: FinishReason }> {
  usage: Usage;
}

export interface ChatCompletionChunk
  extends Envelope<
    "chat.completion.chunk",
    ChatLogprobs,
    { delta: Delta; finish_reason: FinishReason | null }
  > {
  usage?: Usage | null;
}

export interface Completion
  extends Envelope<"text_completion", CompletionLogprobs, { text: string; finish_reason: FinishReason }> {
  usage: Usage;
}

export interface CompletionChunk
  extends Envelope<
    "text_completion",
    CompletionLogprobs,
    { text: string; finish_reason: FinishReason | null }
  > {
  usage?: Usage | null;
}
