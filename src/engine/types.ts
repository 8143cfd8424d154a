/** The public interface. This file stands alone, so that its declarations need no WebGPU types. */
import type { ModelInfo } from "../runtime/info.ts";
import type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionRequest,
  Completion,
  CompletionChunk,
  CompletionRequest,
} from "./openai-types.ts";

export interface EngineOptions {
  /** How weights are held on the GPU. "none" keeps them as stored. The default is "auto". */
  quantization?: "auto" | "none" | "q8" | "q4";
  /** Tokens of prompt and reply together. The default is the model's own limit, or 4,096 if that is less. */
  contextLength?: number;
  onProgress?: (progress: LoadProgress) => void;
  /** Cancels the load. It has no effect once the engine exists. */
  signal?: AbortSignal;
  /** A branch, tag or commit of a Hub repository. */
  revision?: string;
  /** A mirror of the Hugging Face Hub. */
  hubUrl?: string;
  /** For a gated or private Hub repository. */
  accessToken?: string;
  /** Runs the model in a worker. The default is true in a page. */
  worker?: boolean;
  /** "portable" keeps to WebGPU's default limits and uses no optional feature. */
  kernels?: "auto" | "portable";
  /** A limit on GPU memory. */
  maxMemoryBytes?: number;
}

/** Bytes of the checkpoint that have reached the GPU. */
export interface LoadProgress {
  loadedBytes: number;
  totalBytes: number;
}

export type EngineInfo = ModelInfo;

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
  /** The logits of the token after `ids`. */
  logits(ids: ArrayLike<number>): Promise<Float32Array>;
  /** Adds no special token. */
  tokenize(text: string): Promise<number[]>;
  /** Keeps special tokens. */
  detokenize(ids: ArrayLike<number>): Promise<string>;
  /** Releases everything. Requests under way, and later ones, reject with the code "disposed". */
  dispose(): Promise<void>;
}
