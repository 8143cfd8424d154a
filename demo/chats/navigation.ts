/** Opens chats. The address names the open one, so that Back, a reload and each tab return to their own. */

import { batch, computed, effect, signal } from "@preact/signals";
import { isPickerOpen } from "../loading/choice.ts";
import { loaded } from "../loading/loaded.ts";
import { active, type Entry, findEntry } from "./library.ts";

/** Where the conversation is asked to scroll, and to take the focus: a message, or else its end. */
export const destination = signal<{ messageId?: string }>();

export const activeId = computed(() => active.value?.chat.value.id ?? "");
const activeTitle = computed(() => active.value?.chat.value.title);

export function goTo(messageId?: string): void {
  destination.value = { messageId };
}

/** With no entry, a new chat. */
export function openChat(entry: Entry | undefined, messageId?: string): void {
  if (entry !== active.value) history.pushState(null, "", addressOf(entry?.chat.value.id ?? ""));
  show(entry, messageId);
}

/** Call once the library has read the store. */
export function followAddress(): void {
  const namedEntry = () => findEntry(location.hash.slice(1));
  active.value = namedEntry();
  addEventListener("popstate", () => show(namedEntry()));
  // A first question, or a deletion, changes the open chat without being a step in the history.
  effect(() => history.replaceState(null, "", addressOf(activeId.value)));
  effect(() => {
    document.title = activeTitle.value ? `${activeTitle.value} · shaderlm` : "shaderlm";
  });
}

function show(entry: Entry | undefined, messageId?: string): void {
  batch(() => {
    active.value = entry;
    isPickerOpen.value = false;
    // Otherwise the picker shows, and the focus would move only once a load has ended.
    if (entry || loaded.value) goTo(messageId);
  });
}

const addressOf = (id: string) => Object.assign(new URL(location.href), { hash: id });
