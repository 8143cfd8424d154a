/** The one engine that the page holds: loading it, and bringing it back after a reload or a failed change of model. */

import { batch, effect, signal } from "@preact/signals";
import { createEngine, type EngineOptions, type LoadWarning, type SupportedModel } from "shaderlm";
import { explainLoad, type Fault } from "../faults/fault.ts";
import { WARNINGS } from "../faults/warnings.ts";
import { loadOptions } from "../settings/settings.ts";
import { announce, notify } from "../ui/notices.tsx";
import { openPanel } from "../ui/panel.tsx";
import { cappedContext } from "../wording.ts";
import { bareAddress } from "./address.ts";
import { cachedModels, refreshCache } from "./cache.ts";
import { type Choice, chosen, isPickerOpen, linkedHub, linkedModel, locate, titleOf } from "./choice.ts";
import { type DownloadLine, followDownload, type Setback } from "./download.ts";
import { encoderLine, followEncoder } from "./encoder.ts";
import { withTag } from "./gguf-offer.ts";
import { gpu } from "./gpu.ts";
import { inspect } from "./inspection.ts";
import { markEmpty, markLoaded, markLoading, recall } from "./last-model.ts";
import { loaded } from "./loaded.ts";

export interface Loading {
  choice: Choice;
  /** Absent until the headers are read. */
  line?: DownloadLine;
  /** Why the headers are late. */
  setback?: Setback;
  /** Set if no click asked for this load. It then downloads nothing. */
  isAutomatic: boolean;
  cancel(): void;
}

export const loading = signal<Loading>();
export const loadFault = signal<Fault>();

// A failure has been seen once the visitor is back in the chat.
effect(() => {
  if (loaded.value && !isPickerOpen.value && !openPanel.value) loadFault.value = undefined;
});

/** Call it in a click. If it fails or is cancelled, the model that was loaded stays, or else comes back. */
export async function load(choice: Choice): Promise<void> {
  if (loading.value) return;
  // Otherwise a browser that is short of space may clear models and chats, and Firefox gives a site at most 10 GiB.
  // The load does not wait for the visitor's answer.
  navigator.storage.persist();
  const previous = loaded.value;
  batch(() => {
    loadFault.value = undefined;
    chosen.value = choice;
  });
  const fault = await attempt(choice, loadOptions(), { isAutomatic: false });
  batch(() => {
    loadFault.value = fault;
    if (loaded.value && loaded.value !== previous) isPickerOpen.value = false;
    // A chat with a model shows no load failure, so the picker opens to show it.
    else if (fault && previous && !openPanel.value) isPickerOpen.value = true;
  });
  if (previous && !loaded.value) await attempt(previous.choice, previous.options, { isAutomatic: true });
  loading.value = undefined;
  await refreshCache();
}

/** Loads the last model again, if that downloads nothing and its tab closed in good order. */
export async function startSession(): Promise<void> {
  const untouched = chosen.value;
  await refreshCache();
  const last = gpu.value.adapter && (await recall());
  if (!last || chosen.value !== untouched || loading.value || loaded.value) return;
  const { choice, tab, held } = last;
  if (choice.hubUrl !== linkedHub || choice.name !== bareAddress(linkedModel ?? choice.name)) return;
  // The link's address is used, since the stored one has lost its signature.
  chosen.value = { ...choice, name: linkedModel ?? choice.name };
  if (tab === "crashed") {
    const text =
      `This page closed unexpectedly while it held ${held}, so no model was loaded again. ` +
      "If memory ran out, choose a smaller model or a shorter context.";
    loadFault.value = { text, control: "contextLength" };
  } else if (tab === "closed" && cachedModels.value.some(({ complete }) => complete)) {
    loadFault.value = await attempt(chosen.value, loadOptions(), { isAutomatic: true });
    loading.value = undefined;
  }
}

/** Inspects a model, and only then puts it in the place of the loaded one. The caller clears `loading`. */
async function attempt(
  named: Choice,
  options: EngineOptions,
  { isAutomatic }: Pick<Loading, "isAutomatic">,
): Promise<Fault | undefined> {
  const controller = new AbortController();
  const { signal } = controller;
  loading.value = { choice: named, isAutomatic, cancel: () => controller.abort() };
  const { model, fault } = await inspect(named, { ...options, signal, onWarning: showSetback });
  if (signal.aborted) return undefined;
  const choice = withTag(named);
  update({ choice });
  if (chosen.value === named) chosen.value = choice;
  // Inspection decides, not the list of cached models: the repository may have a newer commit.
  const isOnDevice = model && (choice.files || model.cachedBytes === model.downloadBytes);
  if (isAutomatic && !isOnDevice) return undefined;
  if (!model) return fault;

  try {
    await replaceEngine(choice, options, { model, signal });
  } catch (error) {
    markEmpty();
    return signal.aborted ? undefined : explainLoad(error, choice);
  }
  announce(`${titleOf(choice)} is ready.`);
  const capped = cappedContext(options, model);
  if (capped && !isAutomatic) notify(capped);
  return undefined;
}

async function replaceEngine(
  choice: Choice,
  options: EngineOptions,
  { model, signal }: { model: SupportedModel; signal: AbortSignal },
): Promise<void> {
  const previous = loaded.value;
  loaded.value = undefined;
  // The next model may need the memory that this one holds.
  await previous?.engine.dispose();
  markLoading(choice);
  update({ setback: undefined });
  const place = locate(choice);
  const lineAt = followDownload(choice.files ? model.downloadBytes : model.cachedBytes);
  const showEncoder = followEncoder({ isLocal: choice.files !== undefined });
  encoderLine.value = undefined;
  const warned = new Set<LoadWarning["code"]>();
  const engine = await createEngine(place.source, {
    ...place.options,
    ...options,
    contextLength: options.contextLength && model.contextLength,
    signal,
    onProgress(progress) {
      if (progress.part === "vision") showEncoder(progress);
      else update({ line: lineAt(progress, performance.now()) });
    },
    onWarning(warning) {
      showSetback(warning);
      const text = WARNINGS[warning.code];
      if (text && !warned.has(warning.code)) notify(text);
      warned.add(warning.code);
    },
  });
  markLoaded(choice);
  loaded.value = { engine, choice, options };
}

/** There is no progress before the headers are read, so only warnings tell of trouble then. */
function showSetback({ code }: LoadWarning): void {
  if (code === "retrying") update({ setback: "retrying" });
  if (code === "rate-limited") update({ setback: "waiting" });
}

function update(change: Partial<Loading>): void {
  if (loading.value) loading.value = { ...loading.value, ...change };
}
