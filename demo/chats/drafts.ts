/**
 * Text that is typed and not yet sent, written at each keystroke. All tabs share the latest, which outlasts its tab.
 * Each tab also keeps what was typed in it, which outlasts a reload and which no other tab can replace.
 */

import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { remembered } from "../remembered.ts";
import { entries, storageFault } from "./library.ts";

/** A chat's message box or, with `questionId`, the editor of a question. A new chat has the id "". */
export interface DraftPlace {
  chatId: string;
  questionId?: string;
}

const shared = remembered<Record<string, unknown>>("shaderlm-drafts", {});
const own = remembered<Record<string, unknown>>("shaderlm-tab-drafts", {}, "sessionStorage");

const keyOf = ({ chatId, questionId = "" }: DraftPlace) => `${chatId}/${questionId}`;

/** A keystroke draws only the component whose draft it changes. */
export function useDraft(place: DraftPlace): string | undefined {
  const key = keyOf(place);
  const text = useMemo(() => computed(() => own.value[key] ?? shared.value[key]), [key]).value;
  return typeof text === "string" ? text : undefined;
}

/** With no text, the draft is removed. */
export function setDraft(place: DraftPlace, text?: string): void {
  for (const drafts of [own, shared]) drafts.value = { ...drafts.value, [keyOf(place)]: text };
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
