/** Deletes chats from the store at once, and holds them in this tab for as long as Undo is offered. */

import { batch, effect, signal } from "@preact/signals";
import { freePictures } from "../pictures/cleanup.ts";
import { holdCopies } from "../pictures/store.ts";
import { pictureIdsIn } from "./chat.ts";
import { active, type Entry, entries, remove, restore, save, storageFault } from "./library.ts";

export const deleted = signal(new Map<Entry, { wasOpen: boolean }>());

// Undo goes away once the chat is back, whichever tab restored it.
effect(() => {
  const listedIds = new Set(entries.value.map(({ chat }) => chat.peek().id));
  const gone = [...deleted.peek()].filter(([{ chat }]) => !listedIds.has(chat.peek().id));
  if (gone.length < deleted.peek().size) deleted.value = new Map(gone);
});

export async function deleteChat(entry: Entry): Promise<void> {
  const pictureIds = pictureIdsIn(entry.chat.value);
  const removed = batch(() => {
    deleted.value = new Map(deleted.value).set(entry, { wasOpen: entry === active.value });
    return remove(entry);
  });
  if (pictureIds.length === 0) return;
  await Promise.all([removed, holdCopies(pictureIds)]);
  await freePictures();
  // The deletion may have made room for chats that could not be saved.
  if (storageFault.value) await save();
}

export function undelete(entry: Entry): void {
  restore(entry, { wasOpen: deleted.value.get(entry)?.wasOpen ?? false });
}
