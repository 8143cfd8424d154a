/**
 * Text and pictures that are not yet sent, written at each change. All tabs share the latest, which outlasts its tab.
 * Each tab also keeps what was typed in it, which outlasts a reload and which no other tab can replace.
 */

import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { remembered } from "../remembered.ts";
import { type Attachment, asAttachments } from "./chat.ts";
import { entries, storageFault } from "./library.ts";

/** A chat's message box or, with `questionId`, the editor of a question. A new chat has the id "". */
export interface DraftPlace {
  chatId: string;
  questionId?: string;
}

const shared = remembered<Record<string, unknown>>("shaderlm-drafts", {});
const own = remembered<Record<string, unknown>>("shaderlm-tab-drafts", {}, "sessionStorage");

const keyOf = ({ chatId, questionId = "" }: DraftPlace) => `${chatId}/${questionId}`;

/** Pictures have a key of their own, since earlier releases read only a string under the text's. */
const picturesKeyOf = (place: DraftPlace) => `${keyOf(place)}/pictures`;

export const isSamePlace = (first: DraftPlace, second: DraftPlace) => keyOf(first) === keyOf(second);

const read = (key: string) => own.value[key] ?? shared.value[key];

/** Always writes the text and the pictures, even none, so that another tab's pictures do not show through. */
function write(place: DraftPlace, text: unknown, pictures: Attachment[]): void {
  const isEmpty = text === undefined && pictures.length === 0;
  const draft = { [keyOf(place)]: text, [picturesKeyOf(place)]: isEmpty ? undefined : pictures };
  for (const drafts of [own, shared]) drafts.value = { ...drafts.value, ...draft };
}

/** Subscribes to one key, so that a keystroke renders only the components whose draft it changes. */
const useStored = (key: string) => useMemo(() => computed(() => read(key)), [key]).value;

export function useDraft(place: DraftPlace): string | undefined {
  const text = useStored(keyOf(place));
  return typeof text === "string" ? text : undefined;
}

export function draftText(place: DraftPlace): string {
  const text = read(keyOf(place));
  return typeof text === "string" ? text : "";
}

export const useDraftPictures = (place: DraftPlace) => asAttachments(useStored(picturesKeyOf(place)));
export const draftPictures = (place: DraftPlace) => asAttachments(read(picturesKeyOf(place)));

/** The pictures of every draft that this tab can read. */
export function draftPictureIds(): string[] {
  const pictures = [own, shared].flatMap((drafts) => Object.values(drafts.value).flatMap(asAttachments));
  return [...new Set(pictures.map(({ id }) => id))];
}

/** Without `text`, removes the draft's text and keeps its pictures. */
export function setDraft(place: DraftPlace, text?: string): void {
  write(place, text, draftPictures(place));
}

export function setDraftPictures(place: DraftPlace, pictures: Attachment[]): void {
  write(place, read(keyOf(place)), pictures);
}

export function clearDraft(place: DraftPlace): void {
  write(place, undefined, []);
}

/** Call once the library has read the store. A deletion itself leaves the drafts, since any tab may undo it. */
export function removeDraftsOfDeletedChats(): void {
  if (storageFault.value) return;
  const chatIds = new Set(["", ...entries.value.map(({ chat }) => chat.value.id)]);
  for (const drafts of [own, shared]) {
    const kept = Object.entries(drafts.value).filter(([key]) => chatIds.has(key.split("/")[0] ?? ""));
    drafts.value = Object.fromEntries(kept);
  }
}
