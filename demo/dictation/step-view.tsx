/** What the panel shows at each step of a dictation. */

import type { ComponentChildren } from "preact";
import { FaultCallout } from "../faults/fault-callout.tsx";
import { bareAddress } from "../loading/address.ts";
import { hubModelOf } from "../loading/choice.ts";
import { formatBytes, joinFacts } from "../wording.ts";
import { type Listening, MAX_SECONDS } from "./microphone.ts";
import { loadLine, type SpeechModel } from "./speech-model.ts";
import type { Step } from "./steps.ts";

const LOADING = "Loading the speech model";

interface Props {
  step: Step;
  hasRecording: boolean;
  /** The button that ends the dictation. */
  cancel: ComponentChildren;
}

export function StepView({ step, hasRecording, cancel }: Props) {
  const wait = (title: string, note?: string, fraction?: number) => (
    <>
      <p>
        <strong>{title}…</strong>
        <span class="note">{note}</span>
      </p>
      {cancel}
      {fraction !== undefined && <progress aria-label={title} value={fraction} />}
    </>
  );
  const buttons = (label: string, onClick: () => void) => (
    <div class="actions">
      {cancel}
      <button type="button" class="primary" onClick={onClick}>
        {label}
      </button>
    </div>
  );
  switch (step.name) {
    case "checking":
      return wait("Checking the speech model");
    case "opening":
      return wait("Waiting for the microphone", "If the browser asks, allow it.");
    case "loading":
      return wait(LOADING, loadLine.value?.text, loadLine.value?.fraction);
    case "transcribing":
      return wait("Writing down what you said", "The microphone is off.", step.fraction);
    case "offer":
      return (
        <>
          <Offer {...step.model} />
          {hasRecording && <p class="note">What you said is kept.</p>}
          {buttons(hasRecording ? "Download" : "Download and listen", step.accept)}
        </>
      );
    case "listening":
      return (
        <>
          <Meter {...step.listening} />
          {buttons("Stop listening", step.listening.stop)}
          <BackgroundLoad />
        </>
      );
    case "failed":
      return (
        <>
          <div class="wide" role="alert">
            <FaultCallout fault={step.fault} />
          </div>
          {hasRecording && <p class="note">What you said is kept.</p>}
          {buttons("Try again", step.retry)}
        </>
      );
  }
}

function Offer({ choice, missingBytes }: SpeechModel) {
  const host = hubModelOf(choice) ? (choice.hubUrl ?? "Hugging Face") : "that address";
  return (
    <p id="dictation-offer" class="wide">
      <strong>Dictation needs a download of {joinFacts([formatBytes(missingBytes)])}.</strong>
      <span>
        The speech model {bareAddress(choice.name)} comes from {host}, and is kept for next time. Your voice
        stays on this device.
      </span>
    </p>
  );
}

const clock = (seconds: number) => `${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`;

function Meter({ seconds, levels }: Listening) {
  return (
    <div class="meter">
      <span class="dot pulsing" />
      <strong>Listening</strong>
      <span class="note" role="timer">
        {clock(seconds.value)} of {clock(MAX_SECONDS)}
      </span>
      <span class="levels" aria-hidden="true">
        {levels.value.map((level, age) => (
          <span key={age} style={{ height: `${Math.round(level * 100)}%` }} />
        ))}
      </span>
    </div>
  );
}

function BackgroundLoad() {
  const line = loadLine.value;
  if (!line) return null;
  return (
    <>
      <p class="note wide">
        {LOADING} meanwhile: {line.text}
      </p>
      <progress aria-label={LOADING} value={line.fraction} />
    </>
  );
}
