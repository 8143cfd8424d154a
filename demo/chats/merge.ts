/** A three-way merge of what two tabs have done to one chat. */

import { type Chat, isSameRecord, type Message, trimCutText } from "./chat.ts";

/** Returns undefined if either side would lose text. Where both changed a field, `ours` wins. */
export function merge(base: Chat, ours: Chat, theirs: Chat): Chat | undefined {
  if (ours === base) return theirs;
  if (isSameRecord(theirs, base)) return ours;
  // A page of format 1 replaces turns where this one adds versions.
  if (!containsMessagesOf(theirs, base)) return undefined;
  const messages = mergeMessages(base.messages, ours.messages, theirs.messages);
  if (!messages) return undefined;
  const changed = Object.entries(ours).filter(([name, value]) => value !== base[name as keyof Chat]);
  const merged = { ...theirs, ...Object.fromEntries(changed), messages };
  const keepsTheirTitle = theirs.titledBy === "user" && ours.titledBy !== "user";
  return keepsTheirTitle ? { ...merged, title: theirs.title, titledBy: "user" } : merged;
}

/** Whether `chat` has each message of `earlier`, as it was or continued. */
export function containsMessagesOf(chat: Chat, earlier: Chat): boolean {
  const held = byId(chat.messages);
  return earlier.messages.every(({ id, text }) => held.get(id)?.text.startsWith(trimCutText(text)));
}

function mergeMessages(base: Message[], ours: Message[], theirs: Message[]): Message[] | undefined {
  const before = byId(base);
  const merged = byId(theirs);
  for (const message of ours) {
    const original = before.get(message.id);
    if (isSameRecord(message, original)) continue;
    if (!isSameRecord(merged.get(message.id), original)) return undefined;
    merged.set(message.id, message);
  }
  return [...merged.values()];
}

const byId = (messages: Message[]) => new Map(messages.map((message) => [message.id, message]));
