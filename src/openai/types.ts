/** The endpoints of an engine, as its callers see them. */

import type {
  Transcription,
  TranscriptionChunk,
  TranscriptionProgress,
  TranscriptionRequest,
  VerboseTranscription,
} from "./audio-types.ts";
import type { ChatCompletion, ChatCompletionChunk, Completion, CompletionChunk } from "./completion-types.ts";
import type { CreateEmbeddingResponse, EmbeddingRequest } from "./embedding-types.ts";
import type { Maybe } from "./maybe-types.ts";
import type { ChatCompletionParams, CompletionParams } from "./param-types.ts";
import type { ClassifyRequest, ClassifyResponse, RerankRequest, RerankResponse } from "./score-types.ts";

export interface RequestOptions {
  /** An abort rejects the request, or the stream being read, with the signal's reason. */
  signal?: Maybe<AbortSignal>;
}

/** One of OpenAI's endpoints: `stream` in the body chooses between a reply and its chunks. */
export interface Endpoint<Body, Reply, Chunk> {
  create(body: Body & { stream: true }, options?: RequestOptions): Promise<AsyncIterable<Chunk>>;
  create(body: Body & { stream?: Maybe<false> }, options?: RequestOptions): Promise<Reply>;
  create(body: Body, options?: RequestOptions): Promise<Reply | AsyncIterable<Chunk>>;
}

export interface Embeddings {
  create(
    body: EmbeddingRequest & { encoding_format?: Maybe<"float"> },
    options?: RequestOptions,
  ): Promise<CreateEmbeddingResponse>;
  create(
    body: EmbeddingRequest & { encoding_format: "base64" },
    options?: RequestOptions,
  ): Promise<CreateEmbeddingResponse<string>>;
  create(
    body: EmbeddingRequest,
    options?: RequestOptions,
  ): Promise<CreateEmbeddingResponse<number[] | string>>;
}

export interface TranscriptionOptions extends RequestOptions {
  /** Called at the start, and after each window of up to 30 seconds. */
  onProgress?: Maybe<(progress: TranscriptionProgress) => void>;
}

type Unstreamed<Format> = TranscriptionRequest & { stream?: Maybe<false> } & Format;

export interface Transcriptions {
  create(
    body: TranscriptionRequest & { stream: true },
    options?: TranscriptionOptions,
  ): Promise<AsyncIterable<TranscriptionChunk>>;
  create(
    body: Unstreamed<{ response_format?: Maybe<"json"> }>,
    options?: TranscriptionOptions,
  ): Promise<Transcription>;
  create(
    body: Unstreamed<{ response_format: "verbose_json" }>,
    options?: TranscriptionOptions,
  ): Promise<VerboseTranscription>;
  create(
    body: Unstreamed<{ response_format: "text" | "srt" | "vtt" }>,
    options?: TranscriptionOptions,
  ): Promise<string>;
  create(
    body: TranscriptionRequest,
    options?: TranscriptionOptions,
  ): Promise<Transcription | VerboseTranscription | string | AsyncIterable<TranscriptionChunk>>;
}

/** `info.capabilities` says which of them a model answers. The others reject with "invalid-request". */
export interface Endpoints {
  readonly chat: {
    readonly completions: Endpoint<ChatCompletionParams, ChatCompletion, ChatCompletionChunk>;
  };
  readonly completions: Endpoint<CompletionParams, Completion, CompletionChunk>;
  readonly embeddings: Embeddings;
  /** Orders documents by their relevance to a query. */
  readonly rerank: (body: RerankRequest, options?: RequestOptions) => Promise<RerankResponse>;
  readonly classify: (body: ClassifyRequest, options?: RequestOptions) => Promise<ClassifyResponse>;
  /** Speech to text: in the language that is spoken, or translated into English. */
  readonly audio: { readonly transcriptions: Transcriptions; readonly translations: Transcriptions };
}
