/** The controls that fix faults, and how to open each. A field is found by its `name`. */

import { chosen, isPickerOpen } from "../loading/choice.ts";
import { loaded } from "../loading/loaded.ts";
import { load } from "../loading/session.ts";
import { focusField, frontmost } from "../ui/focus.ts";
import { openPanel } from "../ui/panel.tsx";
import type { ControlName } from "./fault.ts";

interface Control {
  label: string;
  open(): void;
}

const CONTROLS: Record<ControlName, Control> = {
  model: { label: "Choose another model", open: () => showInPicker("model") },
  source: { label: "Check the id or address", open: () => showInPicker("source") },
  folder: { label: "Choose another folder", open: () => showInPicker("folder") },
  publicHub: { label: "Use Hugging Face instead", open: leaveMirror },
  accessToken: { label: "Enter an access token", open: () => showInPicker("accessToken") },
  contextLength: { label: "Change the context length", open: () => showSetting("contextLength") },
  kernels: { label: "Change the kernels", open: () => showSetting("kernels") },
  systemPrompt: { label: "Edit the system prompt", open: () => showSetting("systemPrompt") },
  schema: { label: "Edit the schema", open: () => showSetting("schema") },
  pictureDetail: { label: "Change the picture detail", open: () => showSetting("pictureDetail") },
  speechModel: { label: "Change the speech model", open: () => showSetting("speechModel") },
  spokenLanguage: { label: "Change the language", open: () => showSetting("spokenLanguage") },
  reload: { label: "Load the model again", open: () => load(loaded.value?.choice ?? chosen.value) },
};

/** A stored fault may name a control of a later release. */
export function controlNamed(name = ""): Control | undefined {
  return Object.hasOwn(CONTROLS, name) ? CONTROLS[name as ControlName] : undefined;
}

function showInPicker(name: ControlName): void {
  isPickerOpen.value = true;
  openPanel.value = undefined;
  focusField(name);
}

/** The page reads `?hub=` once, as it starts. */
function leaveMirror(): void {
  const url = new URL(location.href);
  url.searchParams.delete("hub");
  location.assign(url);
}

/** Opens the settings panel only if the field is not on screen: the picker shows the load settings too. */
function showSetting(name: ControlName): void {
  if (!frontmost().querySelector(`[name=${name}]`)) openPanel.value = "settings";
  focusField(name);
}
