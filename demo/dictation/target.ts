/** Where dictated words go: to the caret, in the draft of the chat in which they were spoken. */

import { type Signal, signal } from "@preact/signals";
import { draftText, setDraft } from "../chats/drafts.ts";
import { active, type Entry, entries } from "../chats/library.ts";
import { isTouch } from "../ui/input.ts";
import { announce, notify } from "../ui/notices.tsx";
import { spaced } from "./spacing.ts";

export interface Target {
  /** Undefined for a new chat. */
  entry: Signal<Entry | undefined>;
  /** The message box's text and caret when listening began. */
  text: string;
  caret: number;
}

const messageBox = () => document.querySelector<HTMLTextAreaElement>(".dock textarea");

/** A new chat that gets its first question before `done` is aborted stays the target. */
export function targetOpenChat(done: AbortSignal): Target {
  const entry = signal(active.value);
  const unfollow = active.subscribe((opened) => {
    if (opened?.chat.value.messages.length === 0) entry.value ??= opened;
  });
  done.addEventListener("abort", unfollow);
  const { value: text = "", selectionEnd: caret = 0 } = messageBox() ?? {};
  return { entry, text, caret };
}

/** The words of a chat that has been deleted go to the open one. */
function entryOf({ entry: { value: entry } }: Target): Entry | undefined {
  return !entry || entries.value.includes(entry) ? entry : active.value;
}

/** Names the target chat, unless it is the open one. */
export function otherChatOf(target: Target): string | undefined {
  const entry = entryOf(target);
  if (entry === active.value) return undefined;
  return entry ? `“${entry.chat.value.title}”` : "the new chat";
}

/** Selected text stays, and the words follow it. */
export function insert(words: string, target: Target): void {
  const place = { chatId: entryOf(target)?.chat.value.id ?? "" };
  const otherChat = otherChatOf(target);
  const box = otherChat ? null : messageBox();
  const text = draftText(place);
  const caret = box?.selectionEnd ?? (text === target.text ? target.caret : text.length);
  const addition = spaced(words, { text, caret });
  // The box is edited before the draft, since setting its value would move the caret to the end.
  box?.setRangeText(addition, caret, caret, "end");
  setDraft(place, text.slice(0, caret) + addition + text.slice(caret));
  if (!isTouch() && document.activeElement?.matches("body, .microphone, .dictation, .dictation *"))
    box?.focus();
  if (box) announce(`Dictated: ${words}`);
  else notify(`What you said is in the message box${otherChat ? ` of ${otherChat}` : ""}.`);
}
