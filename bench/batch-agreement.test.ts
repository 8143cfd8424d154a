import { expect, test } from "vitest";
import { compareBatches } from "./batch-agreement.ts";
import { freshPrompts } from "./prompts.ts";

/** An engine whose replies in company are changed by `disturb`. */
function compareWith(disturb) {
  async function time({ requests }) {
    const replies = requests.map(({ prompt, newTokens }) => ({
      promptTokens: prompt.length,
      cachedTokens: prompt.length - 1,
      logprobs: Array.from({ length: newTokens }, () => ({ token: "a", logprob: -1, top: { a: -1, b: -2 } })),
    }));
    if (requests.length > 1) disturb(replies);
    return { elapsedMs: 200 + 25 * (requests.length > 1 ? 8 : 0), replies, mostAtOnce: requests.length };
  }
  return compareBatches(time, freshPrompts(1000));
}

test("equal tokens pass, with the largest difference of a log probability", async () => {
  const agreement = await compareWith((replies) => Object.assign(replies[3].logprobs[70].top, { b: -2.25 }));
  expect(agreement).toEqual({ largestDifference: 0.25, isCachedAlike: true, mostAtOnce: 8, speedUp: 4 });
});

test("a different token is named, and a different cache hit is told", async () => {
  const agreement = await compareWith((replies) => {
    replies[1].logprobs[9].token = "b";
    replies[2].cachedTokens = 0;
  });
  expect(agreement.mismatch).toContain('Token 9 after a prompt of 47 is "b" in a batch, but "a" alone');
  expect(agreement.isCachedAlike).toBe(false);
});
