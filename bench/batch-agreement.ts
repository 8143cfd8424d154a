/** Compares the greedy replies of concurrent requests with those that the same requests get alone. */
import type { Reply, Request } from "./page/contender.ts";
import type { Stopwatch } from "./page/stopwatch.ts";
import type { NextPrompt } from "./prompts.ts";
import { repeatUntilSteady } from "./steady.ts";

export interface BatchAgreement {
  /** Says where a reply first differed, if one did. */
  mismatch?: string;
  /** The largest difference of a log probability, up to a reply's first different token. */
  largestDifference: number;
  /** Whether each request had as many cached tokens in the batch as alone. */
  isCachedAlike: boolean;
  /** These two are of the last round, and show whether the requests did share their steps. */
  mostAtOnce: number;
  speedUp: number;
}

/** The lengths differ, so that no two rows of a step are at the same position. */
const PROMPT_TOKENS = [23, 47, 65, 90, 113, 129, 150, 181];
/** More than a page of the cache. */
const REPLY_TOKENS = 80;
const TOP_LOGPROBS = 5;

export async function compareBatches(time: Stopwatch, nextPrompt: NextPrompt): Promise<BatchAgreement> {
  const requests: Request[] = [];
  // Each prompt is read first, so that both sides start from the same cached keys and differ only in decode.
  for (const length of PROMPT_TOKENS) {
    const { prompt, cached } = nextPrompt(length);
    await time({ requests: [{ prompt, cached, newTokens: 2, logprobs: TOP_LOGPROBS }] });
    requests.push({ prompt, newTokens: REPLY_TOKENS, logprobs: TOP_LOGPROBS });
  }
  const alone: Reply[] = [];
  let aloneMs = 0;
  for (const request of requests) {
    const { replies, elapsedMs } = await time({ requests: [request] });
    alone.push(...replies);
    aloneMs += elapsedMs;
  }

  const agreement: BatchAgreement = { largestDifference: 0, isCachedAlike: true, mostAtOnce: 0, speedUp: 0 };
  // The first rounds may go before the programs for several rows are ready. Every round is compared.
  await repeatUntilSteady(async () => {
    const { replies, elapsedMs, mostAtOnce } = await time({ requests });
    for (const [index, reply] of replies.entries()) compare(reply, alone[index] as Reply, agreement);
    Object.assign(agreement, { mostAtOnce, speedUp: aloneMs / elapsedMs });
    return elapsedMs;
  });
  return agreement;
}

/** Requests that keep decoding while others are checked. */
export function companyRequests(nextPrompt: NextPrompt): Request[] {
  return PROMPT_TOKENS.slice(0, 3).map((length) => ({ ...nextPrompt(length), newTokens: REPLY_TOKENS }));
}

function compare(batched: Reply, alone: Reply, agreement: BatchAgreement): void {
  if (!alone.logprobs?.length) throw new Error("The engine gave no log probabilities.");
  agreement.isCachedAlike &&= batched.cachedTokens === alone.cachedTokens;
  for (const [index, expected] of alone.logprobs.entries()) {
    const actual = batched.logprobs?.[index];
    const differences = Object.entries(expected.top).map(([token, logprob]) =>
      Math.abs((actual?.top[token] ?? logprob) - logprob),
    );
    const chosen = actual ? Math.abs(actual.logprob - expected.logprob) : 0;
    agreement.largestDifference = Math.max(agreement.largestDifference, chosen, ...differences);
    if (actual?.token === expected.token) continue;
    agreement.mismatch ??=
      `Token ${index} after a prompt of ${alone.promptTokens} is ${JSON.stringify(actual?.token)} in a batch, ` +
      `but ${JSON.stringify(expected.token)} alone, where the likeliest are ${JSON.stringify(expected.top)}.`;
    return;
  }
}
