/** How a reply ended, as the page and its exports word it. */

import type { Answer } from "./chat.ts";

const WORDS: Record<Answer["ending"], string> = {
  complete: "",
  length: "Cut at the token limit",
  stopped: "Stopped",
  failed: "Failed",
  unfinished: "Unfinished",
};

export function describeEnding({ ending, figures }: Answer): string {
  const isFull = ending === "length" && figures && figures.contextTokens >= figures.contextLength;
  return isFull ? "Cut: the context is full" : WORDS[ending];
}
