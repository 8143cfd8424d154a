/** Deletes chats from the store at once, and holds them in this tab for as long as Undo is offered. */

import { batch, effect, signal } from "@preact/signals";
import { active, type Entry, entries, remove, restore } from "./library.ts";

export const deleted = signal(new Map<Entry, { wasOpen: boolean }>());

// The offer ends once the chat is back, be it by this tab or another.
effect(() => {
  const listedIds = new Set(entries.value.map(({ chat }) => chat.peek().id));
  const gone = [...deleted.peek()].filter(([{ chat }]) => !listedIds.has(chat.peek().id));
  if (gone.length < deleted.peek().size) deleted.value = new Map(gone);
});

export function deleteChat(entry: Entry): void {
  batch(() => {
    deleted.value = new Map(deleted.value).set(entry, { wasOpen: entry === active.value });
    remove(entry);
  });
}

export function undelete(entry: Entry): void {
  restore(entry, { wasOpen: deleted.value.get(entry)?.wasOpen ?? false });
}
