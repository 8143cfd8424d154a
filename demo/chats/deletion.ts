/** Deletes chats from the store at once, and holds them in this tab for as long as Undo is offered. */

import { signal } from "@preact/signals";
import { removeDrafts } from "./drafts.ts";
import { type Entry, remove, restore } from "./library.ts";

/** Each deleted chat, with the function that puts its drafts back. */
export const deleted = signal(new Map<Entry, () => void>());

export function deleteChat(entry: Entry): void {
  deleted.value = new Map(deleted.value).set(entry, removeDrafts(entry.chat.value.id));
  remove(entry);
}

export function undelete(entry: Entry): void {
  deleted.value.get(entry)?.();
  deleted.value = new Map([...deleted.value].filter(([other]) => other !== entry));
  restore(entry);
}
