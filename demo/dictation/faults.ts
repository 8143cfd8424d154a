/** Why a dictation failed, in a visitor's words. */

import { type ErrorCode, ShaderLMError } from "shaderlm";
import { type Advice, explainLoad, type Fault, faultOf } from "../faults/fault.ts";
import type { Choice } from "../loading/choice.ts";

const REFUSED =
  "This page may not use the microphone. Allow it in the site's settings, behind the icon beside the address. " +
  "If it is allowed there, let this browser use the microphone in your system's privacy settings.";
const MISSING = "No microphone was found. Plug one in, or switch it on in your system's sound settings.";
const BUSY = "The microphone could not be started. Another program or tab may be using it: close that one.";

/** Advice by the name of the browser's DOMException. */
const OF_MICROPHONE: Record<string, string> = {
  NotAllowedError: REFUSED,
  SecurityError: REFUSED,
  NotFoundError: MISSING,
  NotReadableError: BUSY,
  // Firefox's name for a device that is in use.
  AbortError: BUSY,
};

const UNKNOWN: Advice = [
  "No speech model was found there. Check its id in the settings: it looks like openai/whisper-base.",
  "speechModel",
];
const UNUSABLE: Advice = ["This model cannot be used for dictation. Choose a Whisper model.", "speechModel"];
const DAMAGED: Advice = ["One of the speech model's files is damaged or incomplete.", "speechModel"];

/** Advice for the codes whose usual advice, which is about the chat model, would mislead. */
const OF_ENGINE: Partial<Record<ErrorCode, Advice>> = {
  "invalid-option": UNKNOWN,
  "model-not-found": UNKNOWN,
  "unsupported-architecture": UNUSABLE,
  "unsupported-config": UNUSABLE,
  "invalid-graph": UNUSABLE,
  "invalid-tensor": UNUSABLE,
  "invalid-file": DAMAGED,
  "invalid-config": DAMAGED,
  "missing-tensor": DAMAGED,
  "invalid-request": ["The recording could not be read."],
  "download-failed": [
    "The speech model could not be downloaded. Check your connection and try again: what has arrived is kept.",
  ],
  "out-of-memory": [
    "The GPU has too little memory for the speech model beside the chat model. Choose a smaller one, or close other tabs.",
    "speechModel",
  ],
  "gpu-error": ["The GPU made an error. If it happens again, switch to the portable kernels.", "kernels"],
  "device-lost": ["The GPU was reset, as can happen after sleep. Try again: the speech model reloads."],
  "worker-failed": ["The speech model stopped running, perhaps for lack of memory.", "speechModel"],
};

export function explainNoRecorder(): Fault {
  const text = isSecureContext
    ? "This browser cannot record sound. Use a current Chrome, Edge, Firefox or Safari."
    : "The microphone needs a secure page. Open this one over HTTPS, or from localhost.";
  return { text };
}

export function explainDictation(error: unknown, choice: Choice): Fault {
  if (error instanceof DOMException)
    return faultOf(error, [OF_MICROPHONE[error.name] ?? "The microphone could not be recorded."]);
  const general = explainLoad(error, choice);
  // A wrong access token or mirror gets the same advice as for a chat model.
  if (!(error instanceof ShaderLMError) || ["accessToken", "publicHub"].includes(general.control ?? ""))
    return general;
  if (error.code === "invalid-request" && /language/i.test(error.message))
    return faultOf(error, ["The speech model does not know the language in the settings.", "spokenLanguage"]);
  const advice = OF_ENGINE[error.code];
  if (advice) return faultOf(error, advice);
  return general.control ? { ...general, control: "speechModel" } : general;
}
