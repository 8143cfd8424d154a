/** Loads a model into this thread, from the source that the caller names. */
import type { LoadWarning } from "../error.ts";
import { requestAdapter } from "../gpu/adapter.ts";
import type { OpenBackend } from "../protocol/backend.ts";
import { loadModel } from "../tasks/load.ts";
import { browser, openSource, type Platform } from "./platform.ts";

export function loadOn(platform: Platform): OpenBackend {
  return async (request, { signal: callerSignal, onEvent }) => {
    const gpu = await platform.gpu();
    const adapter = await requestAdapter(gpu);
    // When one part of the load fails, this ends the downloads of the others.
    const failure = new AbortController();
    const abort = (reason: unknown) => failure.abort(reason);
    const signal = AbortSignal.any([callerSignal, failure.signal]);
    const onWarning = (warning: LoadWarning) => onEvent?.(warning);
    const source = await openSource(platform, request, { signal, onWarning });
    try {
      return await loadModel(source, { ...request, gpu, adapter, signal, abort, onEvent, onWarning });
    } catch (error) {
      abort(error);
      throw error;
    } finally {
      source.close?.();
    }
  };
}

export const loadInBrowser = loadOn(browser);
