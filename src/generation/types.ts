/** Generation as the chat task sees it: token ids in, token ids or logits out. */
import type { Step } from "../../kernels/launch.ts";
import type { ModelProfile } from "../runtime/info.ts";
import type { Slice } from "../runtime/submission-queue.ts";

export interface Sampling {
  /** Zero is greedy. */
  temperature: number;
  /** Zero keeps every token. */
  topK: number;
  topP: number;
  minP: number;
  /** As in transformers: over the prompt and the reply. */
  repetitionPenalty: number;
  /** As in OpenAI's API: over the reply alone. */
  frequencyPenalty: number;
  presencePenalty: number;
  logitBias: ReadonlyMap<number, number>;
  /** Any safe integer. */
  seed: number;
}

/** No filter, penalty or bias has any effect. */
export const GREEDY: Sampling = {
  temperature: 0,
  topK: 0,
  topP: 1,
  minP: 0,
  repetitionPenalty: 1,
  frequencyPenalty: 0,
  presencePenalty: 0,
  logitBias: new Map(),
  seed: 0,
};

/** Constrained decoding. `allowed` is called while the GPU computes the logits that it will mask. */
export interface Constraint {
  /** Token `t` is allowed if bit `t % 32` of word `t >> 5` is set. Undefined allows all. Callers only read it. */
  allowed(): Uint32Array | undefined;
  /** Called with each new token except an end token, before the next `allowed`. */
  accept(token: number): void;
}

/** A prompt's images, as the generation loop sees them. */
export interface PromptImages {
  /** The prompt for the prefix cache: in place of an image's tokens it has negative numbers, made of the image's hash. */
  readonly keys: readonly number[];
  readonly ropeLag: number;
  /** Moves the end of a chunk to where the images allow one. */
  fit(step: Step): Step;
  /** Encodes a chunk's images and then prefills it. Undefined after the last image. `run` identifies the sequence's run. */
  slicesOf(step: Step, run: object): Promise<Iterator<Slice, undefined>> | undefined;
}

export interface GenerationRequest {
  /** At least one id, each below the vocabulary size. */
  prompt: readonly number[];
  images?: PromptImages;
  /** For a model with cross attention, the slot that holds its encoder's output. */
  crossSlot?: number;
  /** At least one. The prompt and the new tokens together must fit the context. */
  maxTokens: number;
  /** Generation ends after one of these, which is the last token yielded. */
  endTokens: ReadonlySet<number>;
  sampling: Sampling;
  /** From 0 to 20. If it is set, batches carry `logprobs` with this many of the likeliest tokens. */
  topLogprobs?: number;
  /** Applied before top-k and top-p. */
  constraint?: Constraint;
  /** Tokens that the reply is expected to hold, each below the vocabulary size. They change only its speed. */
  prediction?: readonly number[];
  /** Lower goes first. The default is 0. */
  priority?: number;
  signal?: AbortSignal;
  /** Takes the new tokens, and returns true to end the request. If it throws, the request fails. */
  onBatch(batch: TokenBatch): boolean | undefined;
}

/** From the softmax of the raw logits: before any bias, penalty, constraint or temperature. */
export interface TokenLogprobs {
  logprob: number;
  /** The likeliest first. */
  top: { token: number; logprob: number }[];
}

export interface TokenBatch {
  /** One or more new tokens. */
  tokens: number[];
  /** How many tokens of the prompt were in the prefix cache. */
  cachedTokens: number;
  /** When the request left the queue, by `performance.now()`. */
  admittedAtMs: number;
  /** One for each token, if the request set `topLogprobs`. */
  logprobs?: TokenLogprobs[];
  /** One for each token, if drafts were checked: the guesses from the prediction that this token proved right or wrong. */
  predicted?: { accepted: number; rejected: number }[];
}

/**
 * Takes any number of `logits` and `generate` requests at once. If the device is lost, those that have not yet left
 * the queue reject with `NotStarted`. The other two methods need the GPU to themselves.
 */
export interface TokenGenerator {
  /** The logits of the token after `ids`. */
  logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>>;
  /** Requests with the same prompt share its pages. */
  generate(request: GenerationRequest): Promise<void>;
  /**
   * Call before another stage runs. It waits for the steps still in flight, and empties a cache that holds
   * recurrent state.
   */
  standAside(): Promise<void>;
  /** Times each kernel, and empties the prefix cache. */
  profile(signal?: AbortSignal): Promise<ModelProfile>;
}
