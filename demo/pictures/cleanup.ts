/** Deletes the pictures that no chat and no draft of any tab refers to. */

import { computed, effect } from "@preact/signals";
import { pictureIdsIn, pictureIdsInAny } from "../chats/chat.ts";
import { draftPictureIds } from "../chats/drafts.ts";
import { active, entries } from "../chats/library.ts";
import { readRecords } from "../chats/store.ts";
import { holdLock } from "../locks.ts";
import { deletePictures, findPicture } from "./store.ts";

/** A tab's own drafts are hidden from other tabs, so it lists their pictures in the name of a Web Lock. */
const DRAFTS_LOCK = "shaderlm-draft-pictures";

/** Call once the library has read the store. */
export function startCleanup(): void {
  // An insecure page has no locks, and can attach nothing.
  if (!isSecureContext) return;
  const inDrafts = computed(() => draftPictureIds().join(" "));
  effect(() => {
    if (!inDrafts.value) return undefined;
    const release = holdLock(`${DRAFTS_LOCK} ${inDrafts.value}`, "shared");
    return () => void release().then(freePictures);
  });
  // If another tab deletes the open chat, Undo in this one needs the pictures of every version.
  const inOpenChat = computed(() => (active.value ? pictureIdsIn(active.value.chat.value).join(" ") : ""));
  effect(() => {
    for (const id of inOpenChat.value.match(/\S+/g) ?? []) findPicture(id);
  });
  freePictures();
}

/** A failure is ignored: the next start tries again. */
export async function freePictures(): Promise<void> {
  await deletePictures(unreferencedAmong).catch(() => {});
}

async function unreferencedAmong(ids: string[]): Promise<string[]> {
  const inChats = entries.value.flatMap(({ chat }) => pictureIdsIn(chat.value));
  const namedHere = new Set([...inChats, ...draftPictureIds()]);
  const suspects = ids.filter((id) => !namedHere.has(id));
  if (suspects.length === 0) return [];
  const named = new Set([await navigator.locks.query(), ...(await readRecords())].flatMap(pictureIdsInAny));
  return suspects.filter((id) => !named.has(id));
}
