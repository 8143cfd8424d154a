/**
 * Stands in for the package, and for the GPU, where the page alone is under test. What it does is set in
 * `window.script`, and what it was asked is kept in `window.calls`.
 *
 * A load stops half way while `holdsLoad` is true or its id, and reports `status`. It gives the `warnings`, which are codes.
 * With `hasMovedOn`, an inspection finds nothing of a cached model. A model with "whisper" in its id transcribes.
 * `inspectionErrors` and `loadErrors` map a model's id to the code with which it fails.
 */

import { ShaderLMError } from "../../src/error.ts";
import { calls, pause, script } from "./script.ts";
import { createChatCompletion, usageOf } from "./scripted-replies.ts";
import { createTranscription } from "./scripted-transcriptions.ts";

export { ShaderLMError };

const MODEL_BYTES = 270e6;
const MAX_POSITIONS = 8192;
const CACHE_KEY = "scripted-cache";
const ADAPTER = { vendor: "", architecture: "", device: "", description: "a scripted GPU" };

script.capabilities ??= ["chat", "completions"];
Object.assign(calls, { loads: [], inspections: [], disposals: 0 });
Object.defineProperty(navigator, "gpu", {
  value: { requestAdapter: async () => ({ info: ADAPTER, features: [], limits: {} }) },
});

const capabilitiesOf = (source) => (/whisper/.test(source) ? ["transcribe"] : script.capabilities);

export const listCachedModels = async () => JSON.parse(localStorage.getItem(CACHE_KEY) ?? "[]");

export async function deleteCachedModel(id, { revision, hubUrl }) {
  const isOther = (model) => model.id !== id || model.revision !== revision || model.hubUrl !== hubUrl;
  localStorage.setItem(CACHE_KEY, JSON.stringify((await listCachedModels()).filter(isOther)));
}

async function replaceCached(id, replacement) {
  const others = (await listCachedModels()).filter((model) => model.id !== id);
  localStorage.setItem(CACHE_KEY, JSON.stringify([...others, replacement]));
}

export async function inspectModel(source, { contextLength = 4096 }) {
  calls.inspections.push(source);
  failWith(script.inspectionErrors?.[source]);
  if (contextLength > MAX_POSITIONS) failWith("invalid-option");
  const cachedBytes = (await listCachedModels()).find(({ id }) => id === source)?.bytes ?? 0;
  return {
    supported: true,
    capabilities: capabilitiesOf(source),
    contextLength,
    maxPositions: MAX_POSITIONS,
    downloadBytes: MODEL_BYTES,
    cachedBytes: script.hasMovedOn ? 0 : cachedBytes,
    gpuBytes: 310e6,
  };
}

function failWith(code) {
  if (code) throw new ShaderLMError(code, `A scripted ${code}.`);
}

export async function createEngine(source, { signal, onProgress, onWarning, ...options }) {
  calls.loads.push({
    source: typeof source === "string" ? source : source.map(({ name }) => name),
    ...options,
  });
  for (const code of script.warnings ?? []) onWarning({ code, message: `A scripted ${code}.` });
  failWith(script.loadErrors?.[source]);
  const isHeld = () => [true, source].includes(script.holdsLoad);
  const id = typeof source === "string" && source.split("?")[0];
  const cache = (bytes) =>
    replaceCached(id, {
      id,
      hubUrl: options.hubUrl ?? "https://huggingface.co/",
      revision: "main",
      bytes,
      complete: bytes === MODEL_BYTES,
    });
  for (let loadedBytes = 1e6; isHeld(); loadedBytes = Math.min(loadedBytes + 1e6, MODEL_BYTES / 2)) {
    onProgress({
      phase: "weights",
      loadedBytes,
      totalBytes: MODEL_BYTES,
      cachedBytes: 0,
      receivedBytes: loadedBytes,
      status: script.status ?? "loading",
    });
    await cache(loadedBytes);
    await pause(signal, 20);
  }
  if (typeof source === "string") await cache(MODEL_BYTES);
  return {
    info: {
      capabilities: capabilitiesOf(source),
      weightFormat: "q8",
      gpuBytes: 310e6,
      contextLength: options.contextLength ?? 4096,
      vocabularySize: 100,
      adapter: ADAPTER,
      recommendedSampling: script.recommendedSampling,
    },
    chat: {
      completions: { create: (body, options) => createChatCompletion(body, { ...options, onProgress }) },
    },
    audio: { transcriptions: { create: createTranscription } },
    completions: { create: async () => ({ usage: usageOf(128) }) },
    profile: async () => script.profile,
    dispose: async () => void calls.disposals++,
  };
}
