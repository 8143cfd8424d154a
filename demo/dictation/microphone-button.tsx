/** The button that starts a dictation, and the place of its panel. The first press fetches the rest. */

import { signal } from "@preact/signals";
import { Mic } from "lucide-preact";
import { IconButton } from "../ui/buttons.tsx";
import { notify } from "../ui/notices.tsx";
import type * as Dictation from "./dictation.tsx";

const dictation = signal<typeof Dictation>();
const isFetching = signal(false);

async function press(): Promise<void> {
  if (isFetching.value) return;
  isFetching.value = true;
  try {
    dictation.value ??= await import("./dictation.tsx");
  } catch {
    notify("Dictation could not be fetched. Check your connection, then try again or reload the page.");
  }
  isFetching.value = false;
  dictation.value?.toggle();
}

export function MicrophoneButton() {
  return (
    <IconButton
      class="quiet icon microphone"
      label="Dictate"
      icon={Mic}
      aria-pressed={dictation.value?.isListening.value ?? false}
      aria-busy={isFetching.value}
      onClick={press}
    />
  );
}

export function DictationSlot() {
  const Panel = dictation.value?.DictationPanel;
  return Panel ? <Panel /> : null;
}
