/** What the engine sees of a loaded model: token ids in, token ids or logits out. */
import type { LoadWarning } from "../error.ts";
import type { Trace } from "../protocol/trace.ts";
import type { ModelInfo, ModelProfile } from "../runtime/info.ts";
import type { EmbeddingSettings } from "../tasks/embed/settings.ts";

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

/** Limits what may come next. It is asked while the GPU computes the logits that it will limit. */
export interface Constraint {
  /** Token `t` is allowed if bit `t % 32` of word `t >> 5` is set. Undefined allows all. It is only read. */
  allowed(): Uint32Array | undefined;
  /** Told of each new token but an end token, before `allowed` is asked again. */
  accept(token: number): void;
}

export interface GenerationRequest {
  /** At least one id, each below the vocabulary size. */
  prompt: readonly number[];
  /** At least one. The prompt and the new tokens together must fit the context. */
  maxTokens: number;
  /** Generation ends after one of these, which is the last token yielded. */
  endTokens: ReadonlySet<number>;
  sampling: Sampling;
  /** From 0 to 20. If it is set, batches carry `logprobs` with this many of the likeliest tokens. */
  topLogprobs?: number;
  /** Applied before top-k and top-p. */
  constraint?: Constraint;
  signal?: AbortSignal;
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
  /** How many tokens of the prompt were in the cache already. */
  cachedTokens: number;
  /** One for each token, if the request set `topLogprobs`. */
  logprobs?: TokenLogprobs[];
}

export interface ModelEmbedder {
  readonly settings: EmbeddingSettings;
  readonly width: number;
  /** A pooled vector for each sequence. Each has at least one token, and fits the context. */
  embed(sequences: Iterable<readonly number[]>, signal?: AbortSignal): Promise<Float32Array[]>;
}

/** One request at a time: the caller waits for a request to end before it starts the next. */
export interface Model {
  /** As of now: the cache grows with use. */
  readonly info: ModelInfo;
  /** An embedding model has this, and must not be asked for logits, a reply or a profile. */
  readonly embedder?: ModelEmbedder;
  /** The logits of the token after `ids`. */
  logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>>;
  /** Leaving the loop early stops generation and leaves the cache ready for the next request. */
  generate(request: GenerationRequest): AsyncGenerator<TokenBatch, void>;
  /** Times each kernel. This is a request like any other, but it empties the cache. */
  profile(options?: { signal?: AbortSignal }): Promise<ModelProfile>;
  /** Frees the device. A request in flight rejects with the code "disposed". */
  dispose(): void;
}

export interface LoadOptions {
  /** `navigator.gpu` or Dawn's. Undefined gives the "no-webgpu" error. */
  gpu: GPU | undefined;
  /** From `requestAdapter(gpu)`, if the caller has asked for one already. The load uses it up. */
  adapter?: GPUAdapter;
  quantization?: "auto" | "none" | "q8" | "q4";
  /** How keys and values are held: "none" is f16, and "q8" takes half as much. */
  kvQuantization?: "none" | "q8";
  kernels?: "auto" | "portable";
  /** The default is the model's own limit, or 4,096 if that is less. */
  contextLength?: number;
  maxMemoryBytes?: number;
  trace?: Trace;
  signal?: AbortSignal;
  /** Counts bytes of the checkpoint that have reached the GPU. After the last, shaders may still be compiling. */
  onProgress?(loadedBytes: number, totalBytes: number): void;
  onWarning?(warning: LoadWarning): void;
}
