/** The public types of loading, and of the download cache. */

import type { ErrorCode, LoadWarning } from "../error.ts";
import type { LoadProgress, LoadSettings } from "../protocol/load-types.ts";
import type { EnginePort } from "../protocol/port-types.ts";
import type { Capability } from "../runtime/info.ts";
import type { Architecture } from "./graph/types.ts";

/**
 * A Hub id, perhaps with a GGUF tag (`owner/name:Q4_K_M`); the URL of a Hub page, a folder or a GGUF file; in Node a
 * path; or a model's files as a picker or a drop gives them: a GGUF `File`, `File`s, or a `FileSystemDirectoryHandle`.
 * Only what comes over the network goes into the cache.
 */
export type ModelSource = string | File | Iterable<File> | ArrayLike<File> | DirectoryHandle;

/** A `FileSystemDirectoryHandle`, described so that these declarations need no DOM types. */
interface DirectoryHandle {
  readonly kind: "directory";
  readonly name: string;
}

/** `Config` is the type of config.json that an `architecture` takes. */
export interface EngineOptions<Config = never> extends LoadSettings {
  /** First called once the headers are read, so `totalBytes` is never 0. */
  onProgress?: ((progress: LoadProgress) => void) | undefined;
  /** Called for problems that end neither the load nor a request. The default is `console.warn`. */
  onWarning?: ((warning: LoadWarning) => void) | undefined;
  /** Cancels the load. It has no effect once the engine exists. */
  signal?: AbortSignal | undefined;
  /** A PEFT LoRA adapter, which is applied to the model as it loads. */
  adapter?: ModelSource | undefined;
  /**
   * Where the model runs: in a worker of its own, which is the default in a page; in this thread; in one worker that
   * is "shared" by the tabs of an origin; or at the other end of a port, where `hostEngine` was called.
   */
  worker?: boolean | "shared" | EnginePort | undefined;
  /** Your own architecture, written with `shaderlm/graph`, in place of the one that config.json names. */
  architecture?: Architecture<Config> | undefined;
}

/** What `createEngine` would do with the same arguments. */
export type ModelInspection = SupportedModel | UnsupportedModel;

export interface SupportedModel {
  supported: true;
  architecture: string;
  capabilities: Capability[];
  contextLength: number;
  /** The model's own limit, which no `contextLength` may pass. */
  maxPositions: number;
  weightFormat: string;
  /** The weights that a load reads: its `totalBytes`. */
  downloadBytes: number;
  /** The part of `downloadBytes` that is in the cache, that of an unfinished download included. */
  cachedBytes: number;
  /** GPU memory with one request at the full context. More requests and cached conversations may add to it. */
  gpuBytes: number;
  /** The GGUF models of the repository or folder, smallest first, if it has any. */
  ggufFiles?: GgufFile[];
}

/** A GGUF file, or all the splits of one. */
export interface GgufFile {
  /** Its quantisation, such as "Q4_K_M", or its path where that does not tell it from the others. */
  tag: string;
  bytes: number;
  /** Loads it, with the same options. */
  source: string | File[];
  /** Whether it is the one that was inspected. */
  chosen: boolean;
}

/** `code` and `reason` are the code and the message with which `createEngine` would reject. */
export interface UnsupportedModel {
  supported: false;
  code: ErrorCode;
  reason: string;
  /** As for a supported model. Another of these may load. */
  ggufFiles?: GgufFile[];
}

/** `createEngine(id, { revision, hubUrl })` loads it, and `deleteCachedModel(id, { revision, hubUrl })` removes it. */
export interface CachedModel {
  /** A Hub id or the URL of a folder. For GGUF, a Hub id with its tag, or the URL of the file. */
  id: string;
  /** The branch, tag or commit that was asked for. A folder has none. */
  revision?: string;
  hubUrl?: string;
  /** The storage that the model takes. */
  bytes: number;
  /** False for an interrupted download, which the next load resumes. */
  complete: boolean;
}

/** Each field narrows what is deleted. One that is left out stands for all. */
export interface DeleteCachedOptions {
  revision?: string | undefined;
  hubUrl?: string | undefined;
}

export interface ListCachedOptions {
  /** Also lists downloads that are not complete, which take storage too. */
  unfinished?: boolean | undefined;
}
