/**
 * Tells a reply that streams in another tab from one whose tab has closed: the store has both as "unfinished".
 * The replying tab holds a Web Lock, which the browser frees even after a crash.
 */

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Answer } from "../chats/chat.ts";
import { holdLock } from "../locks.ts";

const lockOf = (chatId: string, answerId: string) => `shaderlm-reply ${chatId} ${answerId}`;

/** Returns the function to call once the whole reply is saved. */
export const markAsLive = (chatId: string, answerId: string) =>
  holdLock(lockOf(chatId, answerId), "exclusive");

/** Whether a tab is writing `answer`. */
export function useIsLive(chatId: string, answer: Answer | undefined): boolean {
  // An insecure page has no locks, and no WebGPU either.
  const unfinished = answer?.ending === "unfinished" && isSecureContext ? answer : undefined;
  const abandoned = useSignal<Answer>();
  useEffect(() => {
    if (!unfinished) return undefined;
    const waiting = new AbortController();
    const options = { mode: "shared", signal: waiting.signal } as const;
    const onFree = () => {
      abandoned.value = unfinished;
    };
    navigator.locks.request(lockOf(chatId, unfinished.id), options, onFree).catch(() => {});
    return () => waiting.abort();
  }, [chatId, unfinished]);
  return unfinished !== undefined && unfinished !== abandoned.value;
}
