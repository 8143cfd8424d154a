/** Checks a record from the database or an export, and brings it to the current format. */

import { type Chat, ENDINGS, FIGURES } from "./chat.ts";

type Fields = Record<string, unknown>;

/** Returns undefined for a record that is damaged, or of a later format. */
export function readChat(record: unknown): Chat | undefined {
  const fields = fieldsOf(record);
  const current = fields.version === 1 ? fromFormat1(fields) : fields;
  return isChat(current) ? current : undefined;
}

/**
 * Format 1 is a list of turns, which becomes a tree of one branch. The ids follow from the positions, so every
 * tab makes the same chat of a record, and the record itself need not change before the chat does.
 */
function fromFormat1({ turns, ...chat }: Fields): unknown {
  if (!Array.isArray(turns)) return undefined;
  const answerId = (position: number) => (position < 0 ? undefined : `answer-${position}`);
  const messages = turns.flatMap((turn, position) => {
    const { question, answer, error, ...rest } = fieldsOf(turn);
    const id = `question-${position}`;
    const fault = error ? { text: error } : undefined;
    return [
      { role: "user", id, parentId: answerId(position - 1), text: question },
      { ...rest, role: "assistant", id: answerId(position), parentId: id, text: answer, fault },
    ];
  });
  return { ...chat, version: 2, messages, currentId: answerId(turns.length - 1) };
}

function isChat(record: unknown): record is Chat {
  const { version, id, title, updatedAt, messages, currentId } = fieldsOf(record);
  const hasTree = Array.isArray(messages) && isTree(messages.map(fieldsOf), currentId);
  return version === 2 && areTexts(id, title) && typeof updatedAt === "number" && hasTree;
}

/** Each message follows an earlier one of the other role, so there is no cycle. Each question has an answer. */
function isTree(messages: Fields[], currentId: unknown): boolean {
  const roles = new Map<unknown, unknown>();
  const unanswered = new Set<unknown>();
  for (const message of messages) {
    const { role, id, parentId, text } = message;
    const parentRole = parentId === undefined ? "assistant" : roles.get(parentId);
    const isSound = role === "user" ? parentRole === "assistant" : parentRole === "user" && isAnswer(message);
    if (!isSound || !areTexts(id, text) || roles.has(id)) return false;
    roles.set(id, role);
    if (role === "user") unanswered.add(id);
    else unanswered.delete(parentId);
  }
  return (
    unanswered.size === 0 &&
    (messages.length === 0 ? currentId === undefined : roles.get(currentId) === "assistant")
  );
}

function isAnswer({ role, reasoning, model, ending, fault, figures }: Fields): boolean {
  return (
    role === "assistant" &&
    areTexts(reasoning, model) &&
    ENDINGS.some((known) => known === ending) &&
    (fault === undefined || areTexts(fieldsOf(fault).text, fieldsOf(fault).detail ?? "")) &&
    (figures === undefined || FIGURES.every((name) => typeof fieldsOf(figures)[name] === "number"))
  );
}

const fieldsOf = (record: unknown): Fields => Object(record);
const areTexts = (...values: unknown[]) => values.every((value) => typeof value === "string");
