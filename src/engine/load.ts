/** Loads a model into this thread: the weights, and beside them the tokenizer and the generation defaults. */

import { refuseOtherFormats } from "../checkpoint/safetensors.ts";
import type { LoadWarning } from "../error.ts";
import { requestAdapter } from "../gpu/adapter.ts";
import type { Backend, CallContext, LoadEvent, LoadRequest, OpenBackend } from "../protocol/backend.ts";
import { CachedSource } from "../sources/cache/cached-source.ts";
import type { Source } from "../sources/source.ts";
import { readJson, readText } from "../sources/text-files.ts";
import { directBackend } from "../tasks/backend.ts";
import { loadGenerationConfig } from "../tasks/chat/generation-config.ts";
import { loadModel } from "../tasks/load.ts";
import { loadText, type TextFiles } from "../text/load.ts";
import { browser, openSource, type Platform } from "./platform.ts";

export const loadInBrowser: OpenBackend = (request, context) => loadBackend(browser, request, context);

export async function loadBackend(
  platform: Platform,
  request: LoadRequest,
  context: CallContext<LoadEvent>,
): Promise<Backend> {
  const gpu = await platform.gpu();
  const adapter = await requestAdapter(gpu);

  // When either half of the load fails, this ends the downloads of the other.
  const failure = new AbortController();
  const signal = AbortSignal.any([context.signal, failure.signal]);
  const onWarning = (warning: LoadWarning) => context.onEvent?.(warning);
  const source = await openSource(platform, request, { signal, onWarning });
  await refuseOtherFormats(source);
  const cache = source instanceof CachedSource ? source : undefined;

  const files = textFiles(source);
  const text = Promise.all([loadText(files), loadGenerationConfig(files)]);
  const onProgress = (loadedBytes: number, totalBytes: number) => {
    if (loadedBytes === 0) {
      cache?.keepWeights();
      // A tokenizer's fault waits until the weights start to arrive. By then the model has passed its
      // own checks, whose errors say more.
      text.then(
        () => cache?.keepSmallFiles(),
        (error) => failure.abort(error),
      );
    }
    const phase = loadedBytes < totalBytes ? "weights" : "preparing";
    const cachedBytes = Math.min(cache?.cachedBytes ?? 0, loadedBytes);
    if (!signal.aborted) context.onEvent?.({ phase, loadedBytes, totalBytes, cachedBytes });
  };
  text.catch(() => {});

  const loading = loadModel(source, { ...request, gpu, adapter, signal, onProgress, onWarning });
  try {
    const model = await loading;
    const [modelText, generationConfig] = await text;
    const embed =
      model.embedder &&
      (await import("../tasks/embed/embed.ts")).embedWith(model.embedder, modelText.tokenizer);
    await cache?.finish();
    return directBackend({ model, generationConfig, embed, ...modelText });
  } catch (error) {
    failure.abort(error);
    (await loading.catch(() => undefined))?.dispose();
    throw error;
  } finally {
    source.close?.();
  }
}

function textFiles(source: Source): TextFiles {
  return {
    name: source.name,
    readJson: (path) => readJson(source, path),
    readText: (path) => readText(source, path),
  };
}
