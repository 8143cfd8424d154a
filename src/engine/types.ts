/// <reference lib="esnext.disposable" preserve="true" />
/** The public interface. This file stands alone, so that its declarations need no WebGPU types. */

import type { Endpoints, RequestOptions } from "../openai/types.ts";
import type { ModelInfo, ModelProfile } from "../runtime/info.ts";

export type EngineInfo = ModelInfo;
export type EngineProfile = ModelProfile;

/** A loaded model. Chats and completions run side by side, up to `maxConcurrency`, and share the prefix cache. */
export interface Engine extends Endpoints, AsyncDisposable {
  readonly info: EngineInfo;
  /** A `fetch` that answers OpenAI's routes under `/v1`, whatever the host, and never uses the network. */
  readonly fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  /** The logits of the token after `ids`. */
  logits(ids: ArrayLike<number>): Promise<Float32Array>;
  /** Adds no special token. */
  tokenize(text: string): Promise<number[]>;
  /** Keeps special tokens. */
  detokenize(ids: ArrayLike<number>): Promise<string>;
  /** Times each kernel of prefill and of decode. It takes seconds, and empties the prefix cache. */
  profile(options?: RequestOptions): Promise<EngineProfile>;
  /** Releases everything, as the end of an `await using` block does. Requests under way, and later ones, reject with the code "disposed". */
  dispose(): Promise<void>;
}
