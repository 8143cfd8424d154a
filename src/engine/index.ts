/** The package's entry point in a browser. */
import { ShaderLMError } from "../error.ts";
import type { OpenBackend } from "./backend.ts";
import type { EngineOptions } from "./load-types.ts";
import { readOptions } from "./options.ts";
import { startEngine } from "./start.ts";
import type { Engine } from "./types.ts";
import { workerBackend, workerDidNotStart } from "./worker-backend.ts";

export { type ErrorCode, type LoadWarning, ShaderLMError } from "../error.ts";
export type * from "./load-types.ts";
export type {
  ChatCompletion,
  ChatCompletionChunk,
  ChatCompletionRequest,
  ChatMessage,
  Completion,
  CompletionChunk,
  CompletionRequest,
  Usage,
} from "./openai-types.ts";
export type { Engine, EngineInfo } from "./types.ts";

/** Loads a model onto the GPU. `source` is a Hub id, a Hub or folder URL, or in Node a path. */
export async function createEngine(source: string, options?: EngineOptions): Promise<Engine> {
  const { worker = typeof document !== "undefined", ...checked } = readOptions(source, options);
  if (!globalThis.navigator?.gpu) {
    const reason =
      globalThis.isSecureContext === false
        ? "WebGPU needs a page that is served over HTTPS or from localhost."
        : "This browser has no WebGPU, or has it switched off.";
    throw new ShaderLMError("no-webgpu", reason);
  }
  return startEngine(worker ? openInWorker : openInThisThread, {
    ...checked,
    location: resolveAgainstPage(checked.location),
    hubUrl: checked.hubUrl && resolveAgainstPage(checked.hubUrl),
  });
}

/** A worker would resolve a relative URL against its own script. Without a leading dot or slash, `a/b` is a Hub id. */
function resolveAgainstPage(url: string): string {
  if (!/^\.{0,2}\/|^\.{1,2}$/.test(url)) return url;
  const base = globalThis.document?.baseURI ?? location.href;
  if (URL.canParse(url, base)) return new URL(url, base).href;
  throw new ShaderLMError("invalid-option", `"${url}" is not a URL that can be resolved against ${base}.`);
}

const openInWorker: OpenBackend = async (request, context) => {
  let worker: Worker;
  try {
    // Bundlers find the worker by this exact form.
    worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  } catch (error) {
    throw workerDidNotStart(error);
  }
  return workerBackend(worker, request, context);
};

// Imported on demand: a page that uses the worker never parses the engine itself.
const openInThisThread: OpenBackend = async (request, context) =>
  (await import("./load.ts")).loadInBrowser(request, context);
