/**
 * A chat as it is stored and exported. This is version 1, which every later release must open: a field may
 * be added if it is optional, and any other change needs a new version number.
 */

export interface Chat {
  version: 1;
  id: string;
  title: string;
  /** Milliseconds since 1970. */
  updatedAt: number;
  turns: Turn[];
}

export interface Turn {
  question: string;
  answer: string;
  reasoning: string;
  /** The name of the model that answered. */
  model: string;
  /** "unfinished" while the reply streams, and for good if the page closed meanwhile. */
  ending: (typeof ENDINGS)[number];
  /** The answer was held to a schema. Otherwise it is Markdown. */
  isJson?: true;
  /** Why it failed. */
  error?: string;
  figures?: Figures;
}

export type Figures = Record<(typeof FIGURES)[number], number>;

const ENDINGS = ["complete", "length", "stopped", "failed", "unfinished"] as const;
const FIGURES = [
  "firstTokenMs",
  "tokensPerSecond",
  "replyTokens",
  "contextTokens",
  "contextLength",
  "droppedMessages",
] as const;
const TITLE_CHARACTERS = 80;

export function newChat(question: string): Chat {
  const title = [...question.replace(/\s+/g, " ")].slice(0, TITLE_CHARACTERS).join("");
  return { version: 1, id: crypto.randomUUID(), title, updatedAt: Date.now(), turns: [] };
}

/** False for a record that is damaged, or of a later version. */
export function isChat(record: unknown): record is Chat {
  const { version, id, title, updatedAt, turns } = fieldsOf(record);
  const hasTurns = Array.isArray(turns) && turns.every(isTurn);
  return version === 1 && areTexts(id, title) && typeof updatedAt === "number" && hasTurns;
}

function isTurn(record: unknown): boolean {
  const { question, answer, reasoning, model, ending, error = "", figures } = fieldsOf(record);
  return (
    areTexts(question, answer, reasoning, model, error) &&
    ENDINGS.some((known) => known === ending) &&
    (figures === undefined || FIGURES.every((name) => typeof fieldsOf(figures)[name] === "number"))
  );
}

export function isSameRecord(first: unknown, second: unknown): boolean {
  return JSON.stringify(first) === JSON.stringify(second);
}

const fieldsOf = (record: unknown): Record<string, unknown> => Object(record);
const areTexts = (...values: unknown[]) => values.every((value) => typeof value === "string");
