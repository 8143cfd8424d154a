/** Loads a model into this thread, from the source that the caller names. */
import type { LoadWarning } from "../error.ts";
import { requestAdapter } from "../gpu/adapter.ts";
import type { OpenBackend } from "../protocol/backend.ts";
import { loadModel } from "../tasks/load.ts";
import { withModelFiles } from "./model-files.ts";
import { browser, type Platform } from "./platform.ts";

export function loadOn(platform: Platform): OpenBackend {
  return async (request, { signal, onEvent }) => {
    const gpu = await platform.gpu();
    // The GPU's driver starts while the source opens. Without a GPU, that ends every download.
    const adapter = requestAdapter(gpu);
    const noGpu = new AbortController();
    adapter.catch((error) => noGpu.abort(error));
    // An adapter gives only one device, so a second try asks anew.
    const adapters = [adapter];
    const onWarning = (warning: LoadWarning) => onEvent?.(warning);
    const opening = { ...request, signal: AbortSignal.any([signal, noGpu.signal]), onWarning };
    return withModelFiles(platform, opening, async (open, context) =>
      loadModel(await open(), {
        ...request,
        ...context,
        gpu,
        adapter: adapters.pop(),
        onEvent,
        onWarning,
        openImageReader: platform.images,
      }),
    ).catch(async (error) => {
      await adapter;
      throw error;
    });
  };
}

export const loadInBrowser = loadOn(browser);
