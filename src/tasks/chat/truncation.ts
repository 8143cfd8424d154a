/** Drops the oldest turns of a chat that is too long. A turn starts with a user's message, so a call stays with its result. */
import type { Chat } from "../../protocol/backend.ts";
import { OutOfSteps } from "../../text/jinja/budget.ts";
import { AMPLE_CHARACTERS_A_TOKEN } from "../../text/tokenizer.ts";
import { type Attempt, atLeast, type ChatToFit } from "./attempt.ts";
import { findLastingCut } from "./retention.ts";
import type { ChatModel } from "./types.ts";

/** What a template adds for the role and the end of a message. */
const FEW_TOKENS_A_MESSAGE = 2;

export function truncate(
  model: ChatModel,
  given: Omit<ChatToFit, "starts" | "maxTokens">,
  { maxTokens, retentionRatio }: NonNullable<Chat["truncation"]>,
): Attempt {
  const { contextLength } = model;
  const replyTokens = Math.min(maxTokens ?? contextLength / 4, contextLength / 2);
  const starts = [0, ...given.messages.flatMap(({ role }, index) => (role === "user" ? [index] : []))];
  const chat = { ...given, starts, maxTokens: contextLength - replyTokens };
  return dropOldestTurns(chat, (least) =>
    retentionRatio === undefined ? least : findLastingCut(model, { ...chat, ratio: retentionRatio }, least),
  );
}

/** Drops as few turns as it can. If any must go, `chooseCut` gets the first turn that could stay, and may return a later one. */
function dropOldestTurns(
  { messages, encode, starts, maxTokens }: ChatToFit,
  chooseCut: (turn: number) => number,
): Attempt {
  const last = starts.length - 1;
  function attempt(turn: number): Attempt {
    const kept = messages.filter(({ role }, index) => role === "system" || index >= (starts[turn] ?? 0));
    try {
      return { ...encode(kept), droppedMessages: messages.length - kept.length };
    } catch (error) {
      if (turn === last || !((error as Error).cause instanceof OutOfSteps)) throw error;
      // Turns that the template has no steps for count as too long.
      return atLeast(maxTokens);
    }
  }
  const fits = (tried: Attempt) => "ids" in tried && tried.ids.length <= maxTokens;

  // A template may take quadratic time, so the search starts with the turns that may fit, and doubles them if they do.
  // The estimate is low, so that a chat that fits is usually tried whole.
  let room = maxTokens;
  const firstOver = messages.findLastIndex(({ content }) => {
    room -= FEW_TOKENS_A_MESSAGE + content.length / AMPLE_CHARACTERS_A_TOKEN;
    return room < 0;
  });
  let tooFew = Math.min(starts.findLastIndex((start) => start <= firstOver) + 1, last);
  let enough = last;
  let best: Attempt | undefined;
  let longest = attempt(tooFew);
  while (fits(longest)) {
    if (tooFew === 0) return longest;
    [enough, best] = [tooFew, longest];
    tooFew = Math.max(2 * tooFew - starts.length, 0);
    longest = attempt(tooFew);
  }

  // The last turn stays even if it leaves less room than was asked for.
  best ??= tooFew === last ? longest : attempt(last);
  while (fits(best) && enough - tooFew > 1) {
    const middle = (tooFew + enough) >> 1;
    const tried = attempt(middle);
    if (fits(tried)) [enough, best] = [middle, tried];
    else tooFew = middle;
  }
  const cut = fits(best) ? chooseCut(enough) : enough;
  const shorter = cut === enough ? best : attempt(cut);
  return fits(shorter) ? shorter : best;
}
