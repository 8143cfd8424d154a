/** What the engine sees of a loaded model: token ids in, token ids or logits out. */
import type { ModelInfo } from "./info.ts";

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

export interface GenerationRequest {
  /** At least one id, each below the vocabulary size. */
  prompt: readonly number[];
  /** At least one. The prompt and the new tokens together must fit the context. */
  maxTokens: number;
  /** Generation ends after one of these, which is the last token yielded. */
  endTokens: ReadonlySet<number>;
  sampling: Sampling;
  signal?: AbortSignal;
}

export interface TokenBatch {
  /** One or more new tokens. */
  tokens: number[];
  /** How many tokens of the prompt were in the cache already. */
  cachedTokens: number;
}

/** One request at a time: the caller waits for a request to end before it starts the next. */
export interface Model {
  readonly info: ModelInfo;
  /** The logits of the token after `ids`. */
  logits(ids: readonly number[], signal?: AbortSignal): Promise<Float32Array<ArrayBuffer>>;
  /** Leaving the loop early stops generation and leaves the cache ready for the next request. */
  generate(request: GenerationRequest): AsyncGenerator<TokenBatch, void>;
  /** Frees the device. A request in flight rejects with the code "disposed". */
  dispose(): void;
}

export interface LoadOptions {
  /** `navigator.gpu` or Dawn's. Undefined gives the "no-webgpu" error. */
  gpu: GPU | undefined;
  quantization?: "auto" | "none" | "q8" | "q4";
  kernels?: "auto" | "portable";
  /** The default is the model's own limit, or 4,096 if that is less. */
  contextLength?: number;
  maxMemoryBytes?: number;
  signal?: AbortSignal;
  /** Counts bytes of the checkpoint that have reached the GPU. */
  onProgress?(loadedBytes: number, totalBytes: number): void;
}
