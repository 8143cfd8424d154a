/** The panel of a dictation, inside the composer. This file starts the chunk that the microphone button fetches. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { rescueFocus } from "../ui/focus.ts";
import { isComposing } from "../ui/input.ts";
import { announce } from "../ui/notices.tsx";
import { releaseEngine } from "./speech-model.ts";
import { StepView } from "./step-view.tsx";
import { current, end } from "./steps.ts";
import { otherChatOf } from "./target.ts";
import "./dictation.css";

export { isListening, toggle } from "./steps.ts";

export function DictationPanel() {
  const { dictation, step } = current.value ?? {};
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // The composer is back, so the engine that `leave` meant to release after this dictation can stay.
    current.value?.dictation.controller.signal.removeEventListener("abort", releaseEngine);
    addEventListener("keydown", cancelOnEscape, { capture: true });
    return () => {
      removeEventListener("keydown", cancelOnEscape, { capture: true });
      leave();
    };
  }, []);
  useLayoutEffect(() => {
    // These two steps wait for the visitor. The panel takes the focus, not its button, which a second Enter would
    // press.
    const isQuestion = step?.name === "offer" || step?.name === "failed";
    if (isQuestion && document.activeElement?.matches("body, .microphone")) panel.current?.focus();
    else if (step?.name === "offer") announce("Dictation needs a download.");
    rescueFocus(".microphone");
  }, [step?.name]);
  if (!dictation || !step) return null;

  const otherChat = dictation.target && otherChatOf(dictation.target);
  const hasRecording = dictation.audio !== undefined;
  return (
    <section
      // A new element for each step, so that no button changes its job under the focus.
      key={step.name}
      ref={panel}
      class="dictation"
      aria-label="Dictation"
      aria-describedby={step.name === "offer" ? "dictation-offer" : undefined}
      tabIndex={-1}
    >
      <StepView
        step={step}
        hasRecording={hasRecording}
        cancel={
          <button type="button" onClick={cancel}>
            {hasRecording ? "Discard" : "Cancel"}
          </button>
        }
      />
      {otherChat && <p class="note wide">The words go to {otherChat}.</p>}
    </section>
  );
}

function cancel(): void {
  end();
  announce("Dictation cancelled.");
}

function cancelOnEscape(event: KeyboardEvent): void {
  if (event.key !== "Escape" || isComposing(event) || !current.value) return;
  const focused = document.activeElement;
  // Dialogs, popovers, fields and the editor handle Escape themselves.
  if (document.querySelector("dialog[open], :popover-open") || focused?.closest("input, .editor")) return;
  // An Escape that is meant for a reply must not cost a finished recording.
  if (current.value.dictation.audio && !focused?.closest(".dictation, .microphone")) return;
  event.stopPropagation();
  cancel();
}

/** Runs when the list of models or a load replaces the composer. The microphone must not stay on unseen. */
function leave(): void {
  const { dictation, step } = current.value ?? {};
  if (step?.name === "listening") step.listening.stop();
  else if (!dictation?.audio) end();
  // The next chat model may need the memory, or the visitor may delete this model.
  if (current.value && step?.name !== "failed" && step?.name !== "offer")
    dictation?.controller.signal.addEventListener("abort", releaseEngine);
  else releaseEngine();
}
