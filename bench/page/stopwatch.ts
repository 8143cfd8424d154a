/** Times requests by the wall clock, and checks that each did exactly the work asked. */
import type { Contender, Reply, Request } from "./contender.ts";

export interface Round {
  /** Sent at once. */
  requests: Request[];
  /** Sent first, untimed, and aborted at the end. */
  background?: Request;
  /** From the background's first token to the sending of the others. */
  delayMs?: number;
}

export interface Timing {
  /** From the first call to the end of the last reply. */
  elapsedMs: number;
  replies: Reply[];
  /** The most replies that had started and still had text to come. */
  mostAtOnce: number;
}

export type Stopwatch = (round: Round) => Promise<Timing>;

export async function timeRound(
  contender: Contender,
  { requests, background, delayMs = 0 }: Round,
): Promise<Timing> {
  if (!background) return timeRequests(contender, requests);
  const controller = new AbortController();
  const { signal } = controller;
  let hasEnded = false;
  let onChunk = () => {};
  const started = new Promise<void>((resolve) => {
    onChunk = resolve;
  });
  const ended = contender
    .generate(background, { onChunk, signal })
    .then(
      () => undefined,
      (error: unknown) => (signal.aborted ? undefined : error),
    )
    .finally(() => {
      hasEnded = true;
    });

  await Promise.race([started, ended]);
  await new Promise((resolve) => setTimeout(resolve, delayMs));
  if (hasEnded)
    throw (await ended) ?? new Error("The reply in the background ended before the timed requests began.");
  const timing = await timeRequests(contender, requests).finally(() => controller.abort());
  const failure = await ended;
  if (failure) throw failure;
  // An abort returns before the GPU is idle. This waits behind the steps in flight, so the next round does not.
  await contender.generate({ prompt: background.prompt.slice(0, 1), newTokens: 1 });
  return timing;
}

async function timeRequests(contender: Contender, requests: Request[]): Promise<Timing> {
  /** The index of the request that each chunk belonged to, in order of arrival. */
  const arrivals: number[] = [];
  const startMs = performance.now();
  const replies = await Promise.all(
    requests.map(async (request, index) => {
      const reply = await contender.generate(request, { onChunk: () => arrivals.push(index) });
      checkCounts(request, reply);
      return reply;
    }),
  );
  const elapsedMs = performance.now() - startMs;
  const spans = requests.map((_, index) => ({
    first: arrivals.indexOf(index),
    last: arrivals.lastIndexOf(index),
  }));
  const streamingAt = (moment: number) =>
    spans.filter(({ first, last }) => first <= moment && moment <= last).length;
  return { elapsedMs, replies, mostAtOnce: Math.max(...spans.map(({ first }) => streamingAt(first))) };
}

function checkCounts(request: Request, { promptTokens, cachedTokens, newTokens }: Reply): void {
  const { least, most } = request.cached ?? { least: 0, most: request.prompt.length };
  const isCachedAsAssumed = least <= cachedTokens && cachedTokens <= most;
  if (promptTokens === request.prompt.length && newTokens === request.newTokens && isCachedAsAssumed) return;
  throw new Error(
    `Asked for ${request.newTokens} tokens after ${request.prompt.length}, with ${least} to ${most} cached, ` +
      `but got ${newTokens} after ${promptTokens}, with ${cachedTokens} cached.`,
  );
}
