/** The package's entry point in a browser. */
import { ShaderLMError } from "../error.ts";
import { requireGpu } from "../gpu/adapter.ts";
import type {
  CachedModel,
  DeleteCachedOptions,
  EngineOptions,
  ListCachedOptions,
  ModelInspection,
  ModelSource,
} from "./load-types.ts";
import { type CheckedOptions, readModelId, readOptions } from "./options.ts";
import { startEngine } from "./start.ts";
import type { Engine } from "./types.ts";
import { openInBrowser } from "./worker-start.ts";

export { type ErrorCode, type LoadWarning, ShaderLMError } from "../error.ts";
export type * from "../openai/audio-types.ts";
export type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionRequest,
  ChatMessage,
  Completion,
  CompletionChunk,
  CompletionRequest,
  ImagePart,
  ResponseFormat,
  Tool,
  ToolCall,
  ToolChoice,
} from "../openai/completion-types.ts";
export type { CreateEmbeddingResponse, EmbeddingRequest } from "../openai/embedding-types.ts";
export type * from "../openai/score-types.ts";
export type { LoadProgress } from "../protocol/load-types.ts";
export type { Usage } from "../protocol/reply-types.ts";
export type { Capability } from "../runtime/info.ts";
export type * from "./load-types.ts";
export type { Engine, EngineInfo, EngineProfile } from "./types.ts";

/** Loads a model onto the GPU. */
export async function createEngine<Config = Record<string, unknown>>(
  source: ModelSource,
  options?: EngineOptions<Config>,
): Promise<Engine> {
  const { worker, ...checked } = readPageOptions(source, options);
  requireGpu(globalThis.navigator?.gpu);
  return startEngine(openInBrowser(worker), checked);
}

/** Whether `createEngine` would load a model on this device, and what it would take. No weight is fetched. */
export async function inspectModel<Config = Record<string, unknown>>(
  source: ModelSource,
  options?: EngineOptions<Config>,
): Promise<ModelInspection> {
  const checked = readPageOptions(source, options);
  return (await import("./inspect.ts")).inspect(checked);
}

/** The models that load without the network. */
export async function listCachedModels(options?: ListCachedOptions): Promise<CachedModel[]> {
  return (await import("./cached-models.ts")).listCached(options);
}

/** Removes a model from the cache, with its unfinished downloads: every revision from every hub, or those named. */
export async function deleteCachedModel(id: string, options?: DeleteCachedOptions): Promise<void> {
  const checked = readModelId(id);
  return (await import("./cached-models.ts")).deleteCached(checked, options, { resolve: resolveAgainstPage });
}

function readPageOptions(source: unknown, options: unknown): CheckedOptions {
  const { location, adapterLocation, hubUrl, ...rest } = readOptions(source, options);
  const resolve = <Place>(place: Place) => (typeof place === "string" ? resolveAgainstPage(place) : place);
  return {
    ...rest,
    location: resolve(location),
    adapterLocation: resolve(adapterLocation),
    hubUrl: resolve(hubUrl),
  };
}

/** A worker would resolve a relative URL against its own script. Without a leading dot or slash, `a/b` is a Hub id. */
function resolveAgainstPage(url: string): string {
  if (!/^\.{0,2}\/|^\.{1,2}$/.test(url)) return url;
  const base = globalThis.document?.baseURI ?? location.href;
  if (URL.canParse(url, base)) return new URL(url, base).href;
  throw new ShaderLMError("invalid-option", `"${url}" is not a URL that can be resolved against ${base}.`);
}
