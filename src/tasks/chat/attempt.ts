/** An attempt to encode a prompt gives its ids, or gives up on one that is far too long. Truncation then tries a shorter one. */
import type { EncodedPrompt } from "../../protocol/backend.ts";
import type { Message } from "../../text/chat-template.ts";

/** `excess` completes "The prompt has". */
export type Attempt = EncodedPrompt | { excess: string };

export const atLeast = (tokenCount: number) => ({ excess: `at least ${tokenCount} tokens` });

export interface ChatToFit {
  messages: readonly Message[];
  encode(messages: readonly Message[]): Attempt;
  /** What closes reasoning in an assistant's content. Templates leave that reasoning out. */
  reasoningEnd: string | undefined;
  /** The index of each turn's first message. The first turn holds what comes before any user's message. */
  starts: readonly number[];
  /** The room for the prompt. */
  maxTokens: number;
}
