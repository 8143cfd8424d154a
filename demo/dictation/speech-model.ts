/** The second engine that the page holds, beside the chat model's: the one that transcribes. */

import { signal } from "@preact/signals";
import { createEngine, type Engine, type EngineOptions, inspectModel, ShaderLMError } from "shaderlm";
import { WARNINGS } from "../faults/warnings.ts";
import { cachedModels, markAsSpeechModel, refreshCache } from "../loading/cache.ts";
import { type Choice, choiceOf, keyOf, linkedHub, locate } from "../loading/choice.ts";
import { type DownloadLine, followDownload } from "../loading/download.ts";
import { pageMemoryBytes } from "../loading/gpu.ts";
import { loaded } from "../loading/loaded.ts";
import { loadOptions, SPEECH_MODELS, settings } from "../settings/settings.ts";
import { notify } from "../ui/notices.tsx";

export interface SpeechModel {
  choice: Choice;
  cachedBytes: number;
  /** What a load would download. */
  missingBytes: number;
}

/** Set while the weights arrive. */
export const loadLine = signal<DownloadLine>();

let held: { key: string; engine: Engine } | undefined;

export function speechChoice(): Choice {
  return { name: settings.value.speechModel.trim() || SPEECH_MODELS[0], hubUrl: linkedHub };
}

/** Leaves out the settings' quantization and context length, which are for the chat model. */
function optionsFor(choice: Choice): EngineOptions {
  const chatBytes = loaded.value?.engine.info.gpuBytes ?? 0;
  return {
    ...locate(choice).options,
    kernels: loadOptions().kernels,
    ...(pageMemoryBytes && { maxMemoryBytes: Math.max(1, pageMemoryBytes - chatBytes) }),
  };
}

const engineKeyOf = (choice: Choice) => `${keyOf(choice)} ${loadOptions().kernels}`;

export const heldEngine = (choice: Choice) => (held?.key === engineKeyOf(choice) ? held.engine : undefined);

/** Checks only the cache, so that listening can start at once. The repository may have a newer commit. */
export async function seemsOnDevice(choice: Choice): Promise<boolean> {
  if (heldEngine(choice)) return true;
  await refreshCache();
  return cachedModels.value.some((cached) => cached.complete && keyOf(choiceOf(cached)) === keyOf(choice));
}

export async function inspectSpeechModel(choice: Choice, cancel: AbortSignal): Promise<SpeechModel> {
  const found = await inspectModel(choice.name, { ...optionsFor(choice), signal: cancel, onWarning() {} });
  if (!found.supported) throw new ShaderLMError(found.code, found.reason);
  if (!found.capabilities.includes("transcribe"))
    throw new ShaderLMError("unsupported-architecture", `${choice.name} does not transcribe speech.`);
  return { choice, cachedBytes: found.cachedBytes, missingBytes: found.downloadBytes - found.cachedBytes };
}

export async function loadEngine({ choice, cachedBytes }: SpeechModel, cancel: AbortSignal): Promise<Engine> {
  await releaseEngine();
  markAsSpeechModel(choice);
  const key = engineKeyOf(choice);
  const lineAt = followDownload(cachedBytes);
  // The engine reports again if it reloads after a lost GPU.
  let isLoading = true;
  let isUncached = false;
  try {
    const engine = await createEngine(choice.name, {
      ...optionsFor(choice),
      signal: cancel,
      onProgress(progress) {
        if (isLoading && !cancel.aborted) loadLine.value = lineAt(progress, performance.now());
      },
      // Other warnings are worded for a chat model, whose load has already shown those about this browser.
      onWarning({ code }) {
        isUncached ||= code === "cache-unavailable";
      },
    });
    if (cancel.aborted) await engine.dispose();
    cancel.throwIfAborted();
    if (isUncached) notify(`Dictation: ${WARNINGS["cache-unavailable"]}`);
    held = { key, engine };
    return engine;
  } finally {
    isLoading = false;
    loadLine.value = undefined;
    refreshCache();
  }
}

export async function releaseEngine(): Promise<void> {
  const engine = held?.engine;
  held = undefined;
  await engine?.dispose();
}
