import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { timeRound } from "./stopwatch.ts";

/** Streams a token each millisecond to every request. */
function sideBySide(cachedTokens = 0) {
  const aborted = [];
  async function generate({ prompt, newTokens }, { onChunk, signal } = {}) {
    signal?.addEventListener("abort", () => aborted.push(newTokens));
    for (let count = 0; count < newTokens; count++) {
      await sleep(1, undefined, { signal });
      onChunk?.();
    }
    return { promptTokens: prompt.length, cachedTokens, newTokens, text: "" };
  }
  return { generate, aborted };
}

const request = (newTokens, cached) => ({ prompt: [1, 2, 3, 4], newTokens, cached });

test("requests that stream together are told from requests that queue", async () => {
  const requests = [request(5), request(5), request(5)];
  expect((await timeRound(sideBySide(), { requests })).mostAtOnce).toBe(3);

  let last = Promise.resolve();
  function generate(...args) {
    last = last.then(() => sideBySide().generate(...args));
    return last;
  }
  expect((await timeRound({ generate }, { requests })).mostAtOnce).toBe(1);
});

test.each([0, 3])("%i cached tokens fail a request that assumes 1 to 2", async (cachedTokens) => {
  const requests = [request(1, { least: 1, most: 2 })];
  await expect(timeRound(sideBySide(cachedTokens), { requests })).rejects.toThrow(
    `with ${cachedTokens} cached`,
  );
});

test("the background is aborted after the timed request, and must not end before it", async () => {
  const engine = sideBySide();
  await timeRound(engine, { requests: [request(1)], background: request(100_000), delayMs: 5 });
  expect(engine.aborted).toEqual([100_000]);

  const early = { requests: [request(1)], background: request(1), delayMs: 5 };
  await expect(timeRound(engine, early)).rejects.toThrow("ended before");
});
