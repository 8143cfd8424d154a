/** OpenAI's request, reply and chunk shapes, as far as the engine honours them. A null field is an absent one. */

interface CommonRequest {
  /** Accepted for clients that must send it. The loaded model answers. */
  model?: string | null;
  stream?: boolean | null;
  /** With `include_usage`, a stream ends with a chunk that has `usage` and no choices. */
  stream_options?: { include_usage?: boolean | null } | null;
  /** The default is what is left of the context. */
  max_tokens?: number | null;
  /** OpenAI's newer name for `max_tokens`. It wins if both are given. */
  max_completion_tokens?: number | null;
  stop?: string | readonly string[] | null;
  seed?: number | null;
  /** Zero is greedy. Sampling defaults come from the model's generation_config.json. */
  temperature?: number | null;
  top_p?: number | null;
  /** Zero or -1 keeps every token. */
  top_k?: number | null;
  min_p?: number | null;
  /** As in transformers: over the prompt and the reply. */
  repetition_penalty?: number | null;
  frequency_penalty?: number | null;
  presence_penalty?: number | null;
  /** From token id to a number between -100 and 100 that is added to its logit. */
  logit_bias?: Readonly<Record<string, number>> | null;
  /** Carries on past the model's end tokens. */
  ignore_eos?: boolean | null;
  n?: 1 | null;
}

export interface ChatMessage {
  /** "developer" is OpenAI's newer name for "system". */
  role: "system" | "developer" | "user" | "assistant";
  content: string | readonly { type: "text"; text: string }[];
  name?: string;
}

export interface ChatCompletionRequest extends CommonRequest {
  messages: readonly ChatMessage[];
  /** Variables for the chat template, such as `enable_thinking`. */
  chat_template_kwargs?: Readonly<Record<string, unknown>> | null;
}

export interface CompletionRequest extends CommonRequest {
  /** Text, or token ids that are used as they are. */
  prompt: string | ArrayLike<number>;
}

export type FinishReason = "stop" | "length";

export interface Usage {
  prompt_tokens: number;
  /** Includes the end token, if one ended the reply. */
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
  /** From when the request's turn came: time in the queue is left out. */
  timings: {
    first_token_ms: number;
    total_ms: number;
    /** Of the prompt tokens that were not cached. */
    prefill_tokens_per_second: number;
    /** Of the tokens after the first to arrive; zero if there were none. */
    decode_tokens_per_second: number;
  };
}

interface Envelope<Kind extends string, Choice> {
  id: string;
  object: Kind;
  /** Seconds since 1970. */
  created: number;
  model: string;
  choices: (Choice & { index: number; logprobs: null })[];
}

export interface ChatCompletion
  extends Envelope<
    "chat.completion",
    { message: { role: "assistant"; content: string; refusal: null }; finish_reason: FinishReason }
  > {
  usage: Usage;
}

export interface ChatCompletionChunk
  extends Envelope<
    "chat.completion.chunk",
    { delta: { role?: "assistant"; content?: string }; finish_reason: FinishReason | null }
  > {
  usage?: Usage | null;
}

export interface Completion
  extends Envelope<"text_completion", { text: string; finish_reason: FinishReason }> {
  usage: Usage;
}

export interface CompletionChunk
  extends Envelope<"text_completion", { text: string; finish_reason: FinishReason | null }> {
  usage?: Usage | null;
}
