/** Walks a chat's tree of messages. Editing a question or regenerating an answer starts a branch. */

import { type Answer, attachmentsOf, type Chat, type Question } from "./chat.ts";

export interface Turn {
  question: Question;
  answer: Answer;
}

/** The branch that ends with an answer, from the chat's first question on. */
export function turnsTo({ messages }: Chat, answerId: string | undefined): Turn[] {
  const turns: Turn[] = [];
  let wantedId = answerId;
  let answer: Answer | undefined;
  // A parent always stands before its children, so one pass backwards finds them all.
  for (const message of messages.toReversed()) {
    if (message.id !== wantedId) continue;
    wantedId = message.parentId;
    if (message.role === "assistant") answer = message;
    else if (answer) turns.push({ question: message, answer });
  }
  return turns.reverse();
}

export const shownTurns = (chat: Chat) => turnsTo(chat, chat.currentId);

export const picturesIn = (turns: Turn[]) => turns.flatMap(({ question }) => attachmentsOf(question));

/** The ids of the versions that follow each message, oldest first. Those of the first question follow `undefined`. */
export function versionsIn({ messages }: Chat): Map<string | undefined, string[]> {
  const versions = new Map<string | undefined, string[]>();
  for (const { id, parentId } of messages) {
    const ids = versions.get(parentId) ?? [];
    ids.push(id);
    versions.set(parentId, ids);
  }
  return versions;
}

/** Switches to a branch that has this message: the visible one if it does, or else the newest. */
export function withBranchShown(chat: Chat, messageId: string): Chat {
  const branch = new Set<string | undefined>();
  let { currentId } = chat;
  for (const { id, parentId } of chat.messages) {
    if (id !== messageId && !branch.has(parentId)) continue;
    branch.add(id);
    currentId = id;
  }
  return branch.size === 0 || branch.has(chat.currentId) ? chat : { ...chat, currentId };
}
