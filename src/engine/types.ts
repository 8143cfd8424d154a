/** The public interface. This file stands alone, so that its declarations need no WebGPU types. */

import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionRequest,
  Completion,
  CompletionChunk,
  CompletionRequest,
} from "../openai/completion-types.ts";
import type { Embeddings } from "../openai/embedding-types.ts";
import type { ModelInfo, ModelProfile } from "../runtime/info.ts";

export type EngineInfo = ModelInfo;
export type EngineProfile = ModelProfile;

export interface RequestOptions {
  /** An abort rejects the request, or the stream being read, with the signal's reason. */
  signal?: AbortSignal | null;
}

/** One of OpenAI's endpoints: `stream` in the body chooses between a reply and its chunks. */
export interface Endpoint<Body, Reply, Chunk> {
  create(body: Body & { stream: true }, options?: RequestOptions): Promise<AsyncIterable<Chunk>>;
  create(body: Body & { stream?: false | null }, options?: RequestOptions): Promise<Reply>;
  create(body: Body, options?: RequestOptions): Promise<Reply | AsyncIterable<Chunk>>;
}

/** A loaded model. Requests that need the GPU run one at a time, and each reuses the cached prefix. */
export interface Engine {
  readonly info: EngineInfo;
  readonly chat: {
    readonly completions: Endpoint<ChatCompletionRequest, ChatCompletion, ChatCompletionChunk>;
  };
  readonly completions: Endpoint<CompletionRequest, Completion, CompletionChunk>;
  /** For an embedding model, which in turn does not generate. */
  readonly embeddings: Embeddings;
  /** A `fetch` that answers OpenAI's routes under `/v1`, whatever the host, and never uses the network. */
  readonly fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  /** The logits of the token after `ids`. */
  logits(ids: ArrayLike<number>): Promise<Float32Array>;
  /** Adds no special token. */
  tokenize(text: string): Promise<number[]>;
  /** Keeps special tokens. */
  detokenize(ids: ArrayLike<number>): Promise<string>;
  /** Times each kernel of prefill and of decode. It takes seconds, and empties the cached prefix. */
  profile(options?: RequestOptions): Promise<EngineProfile>;
  /** Releases everything. Requests under way, and later ones, reject with the code "disposed". */
  dispose(): Promise<void>;
}
