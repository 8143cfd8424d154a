/** Finds chats by the words of their titles, messages and pictures' names, in any version, whatever the case and accents. */

import { attachmentsOf, type Chat, type Message } from "./chat.ts";
import { shownTurns } from "./versions.ts";

export type Excerpt = Record<"messageId" | "before" | "found" | "after", string>;

const EXCERPT = { before: 14, after: 60 };
const CHARACTERS_PER_TASK = 500_000;
/** Accented Latin and Greek letters. In other scripts a mark makes a different letter, and is kept. */
const ACCENTED = /[\u00c0-\u024f\u0370-\u03ff\u1e00-\u1fff]/g;

/** Messages are immutable, so this cache is never stale. */
const foldedTexts = new WeakMap<Message, string>();

export const wordsOf = (query: string) => fold(query).split(/\s+/).filter(Boolean);

/** Folds the texts a few at a time, so that no keystroke has to fold them all. */
export async function prepareSearch(chats: Chat[]): Promise<void> {
  let characters = 0;
  for (const message of chats.flatMap(({ messages }) => messages)) {
    characters += foldedTextOf(message).length;
    if (characters < CHARACTERS_PER_TASK) continue;
    characters = 0;
    await new Promise((resolve) => setTimeout(resolve));
  }
}

/** Whether each word is somewhere in the chat. */
export function matches(chat: Chat, words: string[]): boolean {
  return notInTitle(chat, words).every((word) => firstWith(word, chat.messages));
}

/**
 * Returns undefined if the title alone matches. Prefers the visible branch, since opening a match switches to its
 * branch.
 */
export function excerptOf(chat: Chat, words: string[]): Excerpt | undefined {
  const [word] = notInTitle(chat, words);
  if (!word) return undefined;
  const shown = shownTurns(chat).flatMap(({ question, answer }) => [question, answer]);
  const message = firstWith(word, shown) ?? firstWith(word, chat.messages);
  return message && cutAround(word, message);
}

function notInTitle({ title }: Chat, words: string[]): string[] {
  return words.filter((word) => !fold(title).includes(word));
}

function firstWith(word: string, messages: Message[]): Message | undefined {
  return messages.find((message) => foldedTextOf(message).includes(word));
}

function cutAround(word: string, message: Message): Excerpt {
  const text = textOf(message).normalize();
  const start = foldedTextOf(message).indexOf(word);
  const end = start + word.length;
  const before = text.slice(Math.max(0, start - EXCERPT.before), start);
  return {
    messageId: message.id,
    before: start > EXCERPT.before ? `…${before.replace(/^\S*\s|^\p{Surrogate}/u, "")}` : before,
    found: text.slice(start, end),
    after: text.slice(end, end + EXCERPT.after),
  };
}

function textOf(message: Message): string {
  return attachmentsOf(message).reduce((text, { name }) => `${text} ${name}`, message.text);
}

function foldedTextOf(message: Message): string {
  const folded = foldedTexts.get(message) ?? fold(textOf(message));
  foldedTexts.set(message, folded);
  return folded;
}

/** Folds case and accents. Every character keeps its index, so that a match can be shown as it was written. */
function fold(text: string): string {
  const plain = text.normalize().replace(ACCENTED, (letter) => letter.normalize("NFD").charAt(0));
  // A phone's keyboard curls apostrophes, and a word that is half typed may end in a final sigma.
  return plain.toLowerCase().replaceAll("’", "'").replaceAll("ς", "σ");
}
