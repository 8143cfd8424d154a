/** Text that is typed and not yet sent. It is written at each keystroke, so that no reload can lose it. */

import { computed } from "@preact/signals";
import { useMemo } from "preact/hooks";
import { remembered } from "../remembered.ts";

/** A chat's message box or, with `questionId`, the editor of a question. A new chat has the id "". */
export interface DraftPlace {
  chatId: string;
  questionId?: string;
}

const drafts = remembered<Record<string, unknown>>("shaderlm-drafts", {});

const keyOf = ({ chatId, questionId = "" }: DraftPlace) => `${chatId}/${questionId}`;

/** A keystroke draws only the component whose draft it changes. */
export function useDraft(place: DraftPlace): string | undefined {
  const key = keyOf(place);
  const text = useMemo(() => computed(() => drafts.value[key]), [key]).value;
  return typeof text === "string" ? text : undefined;
}

/** With no text, the draft is removed. */
export function setDraft(place: DraftPlace, text?: string): void {
  drafts.value = { ...drafts.value, [keyOf(place)]: text };
}

/** Returns a function that puts them back. */
export function removeDrafts(chatId: string): () => void {
  const isOwn = ([key]: [string, unknown]) => key.startsWith(keyOf({ chatId }));
  const all = Object.entries(drafts.value);
  drafts.value = Object.fromEntries(all.filter((draft) => !isOwn(draft)));
  return () => {
    drafts.value = { ...drafts.value, ...Object.fromEntries(all.filter(isOwn)) };
  };
}
