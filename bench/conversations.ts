/** The conversations that --chat puts to a real model, in the form of e2e/fixtures/recorded. */
import { readFileSync } from "node:fs";
import type { Conversation } from "./page/contender.ts";

export interface ExpectedChat extends Conversation {
  expected?: string;
}

interface RecordedChat {
  messages: Conversation["messages"];
  reply?: string;
  /** A recorded reply may stop short of its end, so ours is cut at the same length. */
  replyIds?: number[];
}

const REPLY_TOKENS = 128;

export function readConversations(path: string): ExpectedChat[] {
  const { chats }: { chats?: RecordedChat[] } = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  if (!Array.isArray(chats)) throw new Error(`${path} must hold { "chats": [{ "messages": [...] }] }.`);
  return chats.map(({ messages, reply, replyIds }) => ({
    messages,
    maxTokens: replyIds?.length ?? REPLY_TOKENS,
    expected: reply,
  }));
}
