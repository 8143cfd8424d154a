/** Compares an engine's logits with those that transformers gave for the same checkpoint. */
import { tokenText } from "../vocabulary.ts";
import type { Contender, Request } from "./contender.ts";

export interface Accuracy {
  /** Where the engine's first greedy token stands in the reference. The likeliest is 1. */
  greedyRank: number;
  /** After the prompt, then after each decode step. Empty for an engine that shows no logits. */
  steps: Difference[];
}

interface Difference {
  relativeL2: number;
  klDivergence: number;
}

const TOP_LOGPROBS = 20;

async function fetchReference(folderUrl: string) {
  const { ids, promptTokens }: { ids: number[]; promptTokens: number } = await (
    await fetch(`${folderUrl}reference.json`)
  ).json();
  const rows = new Float32Array(await (await fetch(`${folderUrl}reference.f32`)).arrayBuffer());
  const rowCount = ids.length - promptTokens + 1;
  const width = rows.length / rowCount;
  const row = (step: number) => rows.subarray(step * width, (step + 1) * width);
  return { ids, promptTokens, rowCount, row };
}

export async function checkAccuracy(contender: Contender, folderUrl: string): Promise<Accuracy> {
  const { ids, promptTokens, rowCount, row } = await fetchReference(folderUrl);
  const steps: Difference[] = [];
  for (let step = 0; contender.logits && step < rowCount; step++) {
    // Each call extends the last by one token, so all but the first are decode steps.
    steps.push(difference(await contender.logits(ids.slice(0, promptTokens + step)), row(step)));
  }

  const { text } = await contender.generate({ prompt: ids.slice(0, promptTokens), newTokens: 1 });
  const chosen = row(0).find((_, id) => tokenText(id) === text) ?? -Infinity;
  return { greedyRank: row(0).filter((logit) => logit >= chosen).length, steps };
}

/**
 * Sends a request for each row of the reference, all at once and right behind `company`. Gives the largest
 * error in the log probabilities of their likeliest first tokens.
 */
export async function checkLogprobs(
  contender: Contender,
  folderUrl: string,
  company: Request[],
): Promise<number> {
  const { ids, promptTokens, rowCount, row } = await fetchReference(folderUrl);
  const requests = Array.from({ length: rowCount }, (_, step) => ({
    prompt: ids.slice(0, promptTokens + step),
    newTokens: 1,
    logprobs: TOP_LOGPROBS,
  }));
  const replies = await Promise.all([...company, ...requests].map((request) => contender.generate(request)));
  const idsByText = new Map(Array.from(row(0), (_, id) => [tokenText(id), id]));
  const errors = replies.slice(company.length).flatMap(({ logprobs }, step) => {
    const total = logSumExp(row(step));
    return Object.entries(logprobs?.[0]?.top ?? {}).flatMap(([text, logprob]) => {
      // Only the end token has another text.
      const logit = row(step)[idsByText.get(text) ?? -1];
      return logit === undefined ? [] : Math.abs(logprob - (logit - total));
    });
  });
  if (errors.length === 0) throw new Error("The engine gave no log probabilities.");
  return Math.max(...errors);
}

export function difference(actual: Float32Array, expected: Float32Array): Difference {
  if (actual.length !== expected.length)
    throw new Error(`Got ${actual.length} logits, not ${expected.length}.`);
  if (!actual.every(Number.isFinite)) throw new Error("Some logits are not finite.");
  const [actualTotal, expectedTotal] = [logSumExp(actual), logSumExp(expected)];
  let [errorSquares, squares, klDivergence] = [0, 0, 0];
  for (const [id, logit] of expected.entries()) {
    const error = (actual[id] ?? 0) - logit;
    errorSquares += error ** 2;
    squares += logit ** 2;
    klDivergence += Math.exp(logit - expectedTotal) * (actualTotal - expectedTotal - error);
  }
  return { relativeL2: Math.sqrt(errorSquares / squares), klDivergence };
}

function logSumExp(logits: Float32Array): number {
  const largest = logits.reduce((a, b) => Math.max(a, b));
  return largest + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - largest), 0));
}
