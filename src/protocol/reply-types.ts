/** The parts of a reply that the backend produces directly in OpenAI's shapes. */

export type FinishReason = "stop" | "length" | "tool_calls";

export interface TokenLogprob {
  token: string;
  logprob: number;
  /** UTF-8. A token may hold part of a character, which `token` cannot show. */
  bytes: number[];
}

export interface ChatLogprobs {
  content: (TokenLogprob & { top_logprobs: TokenLogprob[] })[];
  refusal: null;
}

export interface Usage {
  prompt_tokens: number;
  /** Includes the end token, if one ended the reply. */
  completion_tokens: number;
  total_tokens: number;
  prompt_tokens_details: { cached_tokens: number };
  /** With `prediction`: how many of the tokens that were drafted from it proved right, and how many did not. */
  completion_tokens_details?: { accepted_prediction_tokens: number; rejected_prediction_tokens: number };
  /** With `truncation`: how many of the oldest messages were left out. System messages stay. */
  dropped_messages?: number;
  timings: {
    /** The wait in the queue. The other timings start where it ends. */
    queued_ms: number;
    first_token_ms: number;
    total_ms: number;
    /** Counts the prompt tokens that were not cached. */
    prefill_tokens_per_second: number;
    /** Counts the tokens after the first batch. If there were none, all tokens over `total_ms`. */
    decode_tokens_per_second: number;
  };
}
