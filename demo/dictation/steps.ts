/**
 * One dictation, from the press of the button to the words. The model loads while the microphone records, and the
 * recording is held until it is transcribed or cancelled, so neither a slow load nor a failure loses speech.
 */

import { computed, signal } from "@preact/signals";
import type { Engine } from "shaderlm";
import type { Fault } from "../faults/fault.ts";
import { type Choice, keyOf } from "../loading/choice.ts";
import { settings } from "../settings/settings.ts";
import { announce, notify } from "../ui/notices.tsx";
import { explainDictation, explainNoRecorder } from "./faults.ts";
import { canRecord, type Listening, listen, MAX_SECONDS } from "./microphone.ts";
import {
  heldEngine,
  inspectSpeechModel,
  loadEngine,
  releaseEngine,
  type SpeechModel,
  seemsOnDevice,
  speechChoice,
} from "./speech-model.ts";
import { insert, type Target, targetOpenChat } from "./target.ts";

export type Step =
  | { name: "checking" | "opening" | "loading" }
  | { name: "offer"; model: SpeechModel; accept(): void }
  | { name: "listening"; listening: Listening }
  | { name: "transcribing"; fraction?: number }
  | { name: "failed"; fault: Fault; retry(): void };

interface Dictation {
  /** Aborted as the dictation ends, by a cancel or with its words. */
  controller: AbortController;
  /** The key of the model whose download the visitor has agreed to. */
  agreedKey?: string;
  target?: Target;
  audio?: Blob;
}

const EARLY_ENDINGS = {
  limit: `Listening stopped at its limit of ${MAX_SECONDS / 60} minutes. What you said is kept.`,
  interrupted: "The microphone was disconnected or switched off. What you said until then is kept.",
};

export const current = signal<{ dictation: Dictation; step: Step }>();
export const isListening = computed(() => current.value?.step.name === "listening");

/** What the microphone button does. */
export function toggle(): void {
  const step = current.value?.step;
  if (!step) run({ controller: new AbortController() });
  else if (step.name === "listening") step.listening.stop();
  else if (step.name === "failed") step.retry();
  else document.querySelector<HTMLElement>(".dictation")?.focus();
}

/** Releases the microphone, stops a load or a transcription, and drops the recording. */
export function end(): void {
  current.value?.dictation.controller.abort();
  current.value = undefined;
}

/** Throws once the dictation has ended, which stops whatever was still to follow. */
function show(dictation: Dictation, step: Step): void {
  dictation.controller.signal.throwIfAborted();
  current.value = { dictation, step };
}

/** Runs a dictation. A retry runs it again, with the current settings and any recording that it has. */
async function run(dictation: Dictation): Promise<void> {
  const { signal } = dictation.controller;
  const choice = speechChoice();
  const fail = (fault: Fault) => show(dictation, { name: "failed", fault, retry: () => run(dictation) });
  if (!canRecord()) return fail(explainNoRecorder());
  try {
    show(dictation, { name: dictation.audio ? "loading" : "checking" });
    const model = (await seemsOnDevice(choice)) ? undefined : await approve(dictation, choice);
    let recorded: Promise<void> | undefined;
    if (!dictation.audio) {
      // The microphone opens before the download, which a refused permission would waste.
      show(dictation, { name: "opening" });
      recorded = record(dictation, await listen(signal));
    }
    const load = async () => loadEngine(model ?? (await approve(dictation, choice, recorded)), signal);
    // Waits for both, so that a failed load does not cut the speaker short.
    const [engine] = await Promise.allSettled([heldEngine(choice) ?? load(), recorded]);
    if (engine.status === "rejected") throw engine.reason;
    await transcribe(dictation, engine.value);
  } catch (error) {
    if (signal.aborted) return;
    const fault = explainDictation(error, choice);
    fail(fault);
    // The engine may be broken, and a retry loads it from the cache.
    if (dictation.audio && fault.code !== "invalid-request") await releaseEngine();
  }
}

/** Inspects the model. If it needs a download, waits for `recorded` and then for the visitor's consent. */
async function approve(dictation: Dictation, choice: Choice, recorded?: Promise<void>): Promise<SpeechModel> {
  const model = await inspectSpeechModel(choice, dictation.controller.signal);
  if (model.missingBytes === 0 || dictation.agreedKey === keyOf(choice)) return model;
  await recorded;
  await new Promise<void>((accept) => show(dictation, { name: "offer", model, accept }));
  dictation.agreedKey = keyOf(choice);
  show(dictation, { name: "loading" });
  return model;
}

async function record(dictation: Dictation, listening: Listening): Promise<void> {
  const { signal } = dictation.controller;
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
  dictation.target = targetOpenChat(signal);
  show(dictation, { name: "listening", listening });
  announce("Listening.");
  const { audio, ending } = await listening.recording;
  show(dictation, { name: "loading" });
  dictation.audio = audio;
  if (!audio) return endInSilence();
  if (ending !== "stopped") notify(EARLY_ENDINGS[ending]);
  announce("Stopped listening.");
}

async function transcribe(dictation: Dictation, engine: Engine): Promise<void> {
  const { audio, target, controller } = dictation;
  if (!audio || !target) return;
  show(dictation, { name: "transcribing" });
  const { text } = await engine.audio.transcriptions.create(
    { file: audio, language: settings.value.spokenLanguage.trim() || undefined },
    {
      signal: controller.signal,
      onProgress({ seconds, totalSeconds }) {
        if (seconds > 0 && !controller.signal.aborted)
          show(dictation, { name: "transcribing", fraction: seconds / totalSeconds });
      },
    },
  );
  controller.signal.throwIfAborted();
  if (!text.trim()) return endInSilence();
  insert(text.trim(), target);
  end();
}

function endInSilence(): void {
  notify("Nothing was heard. Check that the right microphone is chosen and not muted, and try again.");
  end();
}
