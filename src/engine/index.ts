/** The package's entry point in a browser. */
import { onDemand } from "../error.ts";
import { requireGpu } from "../gpu/adapter.ts";
import type { EnginePort } from "../protocol/port-types.ts";
import type {
  CachedModel,
  DeleteCachedOptions,
  EngineOptions,
  ListCachedOptions,
  ModelInspection,
  ModelSource,
} from "./load-types.ts";
import { readModelId } from "./options.ts";
import { readPageOptions, resolveAgainstPage } from "./page-options.ts";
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
export type { EnginePort } from "../protocol/port-types.ts";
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
  // Behind a port, the GPU is the host's.
  if (typeof worker !== "object") requireGpu(globalThis.navigator?.gpu);
  return startEngine(openInBrowser(worker), checked);
}

/** Runs engines in this thread for whoever holds the other end of the port. It resolves once it listens. */
export async function hostEngine(port: EnginePort): Promise<void> {
  (await onDemand(() => import("./host-in-browser.ts"))).hostInBrowser(port);
}

/** Whether `createEngine` would load a model on this device, and what it would take. No weight is fetched. */
export async function inspectModel<Config = Record<string, unknown>>(
  source: ModelSource,
  options?: EngineOptions<Config>,
): Promise<ModelInspection> {
  const checked = readPageOptions(source, options);
  return (await onDemand(() => import("./inspect.ts"))).inspect(checked);
}

/** The models that load without the network. */
export async function listCachedModels(options?: ListCachedOptions): Promise<CachedModel[]> {
  return (await onDemand(() => import("./cached-models.ts"))).listCached(options);
}

/** Removes a model from the cache, with its unfinished downloads: every revision from every hub, or those named. */
export async function deleteCachedModel(id: string, options?: DeleteCachedOptions): Promise<void> {
  const checked = readModelId(id);
  return (await onDemand(() => import("./cached-models.ts"))).deleteCached(checked, options, {
    resolve: resolveAgainstPage,
  });
}
