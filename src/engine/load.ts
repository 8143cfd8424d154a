/** Loads a model into this thread: the weights, and beside them the tokenizer and the generation defaults. */
import { ShaderLMError } from "../error.ts";
import type { Source } from "../loader/source.ts";
import { readJson, readText } from "../loader/text-files.ts";
import { openUrlSource } from "../loader/url-source.ts";
import { loadModel } from "../runtime/load.ts";
import { loadText, type TextFiles } from "../text/load.ts";
import type { Backend, CallContext, LoadRequest, OpenBackend } from "./backend.ts";
import { directBackend } from "./direct-backend.ts";
import { loadGenerationConfig } from "./generation-config.ts";
import type { LoadProgress } from "./load-types.ts";

/** What differs between a browser and Node. */
export interface Platform {
  gpu: GPU | undefined;
  openSource: typeof openUrlSource;
}

export const loadInBrowser: OpenBackend = (request, context) =>
  loadBackend({ gpu: navigator.gpu, openSource: openUrlSource }, request, context);

export async function loadBackend(
  { gpu, openSource }: Platform,
  { location, revision, hubUrl, accessToken, ...modelOptions }: LoadRequest,
  context: CallContext<LoadProgress>,
): Promise<Backend> {
  if (!(await gpu?.requestAdapter({ powerPreference: "high-performance" }))) {
    throw new ShaderLMError(
      "no-webgpu",
      "WebGPU offers no adapter here: the GPU or its driver is missing, unsupported or switched off.",
    );
  }

  // When either half of the load fails, this ends the downloads of the other.
  const failure = new AbortController();
  const signal = AbortSignal.any([context.signal, failure.signal]);
  const source = await openSource(location, { revision, hubUrl, accessToken, signal });

  const files = textFiles(source);
  const text = Promise.all([loadText(files), loadGenerationConfig(files)]);
  let textError: unknown;
  text.catch((error) => {
    textError = error;
  });
  const onProgress = (loadedBytes: number, totalBytes: number) => {
    // A tokenizer's fault waits until the weights start to arrive. By then the model has passed its
    // own checks, whose errors say more: a wrong id or a GGUF repository has no tokenizer either.
    if (textError) failure.abort(textError);
    else context.onEvent?.({ phase: "weights", loadedBytes, totalBytes, cachedBytes: 0 });
  };

  const loading = loadModel(source, { ...modelOptions, gpu, signal, onProgress });
  try {
    const model = await loading;
    const [modelText, generationConfig] = await text;
    return directBackend({ model, generationConfig, ...modelText });
  } catch (error) {
    failure.abort(error);
    (await loading.catch(() => undefined))?.dispose();
    throw error;
  }
}

function textFiles(source: Source): TextFiles {
  return {
    name: source.name,
    readJson: (path) => readJson(source, path),
    readText: (path) => readText(source, path),
  };
}
