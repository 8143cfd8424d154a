/**
 * `shaderlm/service-worker`. A service worker can neither import on demand nor start a worker, so the build makes one
 * file of all that this entry reaches, and a model runs in the calling thread.
 */
import { ShaderLMError } from "../error.ts";
import { openOverPort } from "../worker/port-client.ts";
import { loadInBrowser } from "./load.ts";
import type { EngineOptions, ModelSource } from "./load-types.ts";
import { readPageOptions } from "./page-options.ts";
import { startEngine } from "./start.ts";
import type { Engine } from "./types.ts";

export { compileGraph } from "./graph/index.ts";
export * from "./index.ts";

/** Loads a model onto the GPU. */
export async function createEngine<Config = Record<string, unknown>>(
  source: ModelSource,
  options?: EngineOptions<Config>,
): Promise<Engine> {
  const { worker, ...checked } = readPageOptions(source, options);
  if (worker === true || worker === "shared")
    throw new ShaderLMError(
      "invalid-option",
      `A service worker starts no worker: "worker" must be false or a port.`,
    );
  return startEngine(worker ? openOverPort(worker) : loadInBrowser, checked);
}
