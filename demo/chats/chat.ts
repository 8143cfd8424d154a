/**
 * A chat as it is stored and exported. This is format 2, which every later release must open: a field may
 * be added if it is optional, and any other change needs a new version number. Unknown fields are kept.
 */

import type { Fault } from "../faults/fault.ts";

export interface Chat {
  version: 2;
  id: string;
  title: string;
  /** Absent while the title is the start of the first question. */
  titledBy?: "model" | "user";
  /** When the last reply began, in milliseconds since 1970. */
  updatedAt: number;
  /**
   * A tree, oldest first. The children of a message are the versions of what follows it. A message is never
   * removed, and its text only grows.
   */
  messages: Message[];
  /** The last answer of the branch that is shown. */
  currentId?: string;
}

export type Message = Question | Answer;

export interface Question {
  role: "user";
  /** Unique in its chat. */
  id: string;
  /** The id of the answer before it. A chat's first question has none. */
  parentId?: string;
  text: string;
  attachments?: Attachment[];
}

/** Describes a picture that goes with a question. Its bytes stay out of the record, which every save rewrites. */
export interface Attachment {
  /** The SHA-256 of its bytes, in hexadecimal. */
  id: string;
  name: string;
  mediaType: string;
}

export interface Answer {
  role: "assistant";
  id: string;
  parentId: string;
  text: string;
  reasoning: string;
  /** The name of the model that answered. */
  model: string;
  /** "unfinished" while the reply streams, and afterwards if the page closed meanwhile. */
  ending: (typeof ENDINGS)[number];
  /** The text was constrained by a JSON schema. Otherwise it is Markdown. */
  isJson?: true;
  /** The JSON schema of the reply, which Continue needs. Format 1 did not store it. */
  schema?: Record<string, unknown>;
  /** How many pictures of its branch the model was not shown. */
  unseenPictures?: number;
  fault?: Fault;
  figures?: Figures;
}

export type Figures = Record<(typeof FIGURES)[number], number>;

export const ENDINGS = ["complete", "length", "stopped", "failed", "unfinished"] as const;
export const FIGURES = [
  "firstTokenMs",
  "tokensPerSecond",
  "replyTokens",
  "contextTokens",
  "contextLength",
  "droppedMessages",
] as const;

const TITLE_CHARACTERS = 80;

export function newChat(question: string, pictures: Attachment[]): Chat {
  const title = asTitle(question || pictures.map(({ name }) => name).join(", ")) || "Picture";
  return { version: 2, id: crypto.randomUUID(), title, updatedAt: Date.now(), messages: [] };
}

/** Skips invalid attachments. Earlier releases stored any value here, so one must not make its chat unreadable. */
export function asAttachments(stored: unknown): Attachment[] {
  if (!Array.isArray(stored)) return [];
  return stored.filter((item) => typeof item?.id === "string" && typeof item.name === "string");
}

export function attachmentsOf(message: Message): Attachment[] {
  return message.role === "user" ? asAttachments(message.attachments) : [];
}

/** The pictures of all versions, not only of the visible branch. */
export const pictureIdsIn = ({ messages }: Chat) => messages.flatMap(attachmentsOf).map(({ id }) => id);

/** Finds the pictures of a record that may be damaged, or of a later format. */
export const pictureIdsInAny = (record: unknown): string[] =>
  JSON.stringify(record).match(/\b[0-9a-f]{64}\b/g) ?? [];

/** Shortens a text to one line of a title's length. */
export function asTitle(text: string): string {
  const line = text.trim().replace(/\s+/g, " ");
  return [...line.slice(0, 2 * TITLE_CHARACTERS)].slice(0, TITLE_CHARACTERS).join("");
}

export const hasBegun = ({ text, reasoning }: Answer) => /\S/.test(text) || /\S/.test(reasoning);

/**
 * The part of a cut reply that a model continues. Tokens carry their space in front, so trailing space is dropped,
 * as is half a character.
 */
export const trimCutText = (text: string) => text.replace(/\ufffd$/, "").trimEnd();

/** Puts a message in the place of the one with its id, or else at the end. */
export function withMessage(chat: Chat, message: Message): Chat {
  const index = chat.messages.findLastIndex(({ id }) => id === message.id);
  return { ...chat, messages: index < 0 ? [...chat.messages, message] : chat.messages.with(index, message) };
}

export function isSameRecord(first: unknown, second: unknown): boolean {
  return first === second || JSON.stringify(first) === JSON.stringify(second);
}
