/** The messages that the model is sent for a branch of a chat. */

import type { ChatMessage } from "shaderlm";
import { type Answer, hasBegun } from "../chats/chat.ts";
import type { Turn } from "../chats/versions.ts";

export interface History {
  /** The turns that were answered. */
  messages: ChatMessage[];
  /** The last question, after those before it that got no answer: "Please continue" is nothing without them. */
  questions: string[];
}

/** The last turn is the one to answer. */
export function historyOf(turns: Turn[]): History {
  const history: History = { messages: [], questions: [] };
  for (const [position, { question, answer }] of turns.entries()) {
    const isLast = position === turns.length - 1;
    if (isLast || !wasTooLong(answer)) history.questions.push(question.text);
    if (isLast || !answer.text.trim()) continue;
    history.messages.push(userMessage(history.questions), assistantMessage(answer));
    history.questions = [];
  }
  return history;
}

/** One message, since many templates demand that the roles alternate. */
export function userMessage(questions: string[]): ChatMessage {
  return { role: "user", content: questions.join("\n\n") };
}

export function assistantMessage({ text, reasoning }: Answer): ChatMessage {
  return { role: "assistant", content: text, reasoning_content: reasoning || undefined };
}

const wasTooLong = (answer: Answer) => answer.fault?.code === "context-overflow" && !hasBegun(answer);
