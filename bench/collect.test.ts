import { expect, test } from "vitest";
import { collectSamples } from "./collect.ts";
import { figureOf } from "./measures.ts";
import { freshPrompts } from "./prompts.ts";

async function collect(measures, timeOf, runs = 3) {
  const [rounds, samples] = [[], {}];
  async function time(round) {
    rounds.push(round);
    return { elapsedMs: timeOf(round) };
  }
  await collectSamples(time, { measures, runs, samples, nextPrompt: freshPrompts(50_000) });
  return { rounds, samples, requests: rounds.flatMap(({ requests }) => requests) };
}

test("speeds are those of the engine, on prompts that share no token of a prefix", async () => {
  // 10,000 tokens a second of prefill, and 500 steps of decode.
  const timeOf = ({ requests }) =>
    (requests.length * requests[0].prompt.length) / 10 + (requests[0].newTokens - 1) * 2;
  const { samples, requests } = await collect(["decode", "prefill-2048", "concurrent-16"], timeOf);

  expect(samples.decode).toHaveLength(3);
  expect(figureOf(samples, "decode").median).toBeCloseTo(500);
  expect(figureOf(samples, "prefill-2048").median).toBeCloseTo(10_000);
  expect(figureOf(samples, "concurrent-16").median).toBeCloseTo((16 * 256) / (0.2048 + 0.51));
  expect(figureOf(samples, "sampled")).toBeUndefined();
  expect(new Set(requests.map(({ prompt }) => prompt[0])).size).toBe(requests.length);
  expect(requests.filter(({ cached }) => cached.most > 0)).toEqual([]);
});

test("text prompts outlast the characters, and share at most their first", () => {
  const nextPrompt = freshPrompts(50_000);
  const starts = Array.from({ length: 1000 }, () => nextPrompt(32, true).prompt.slice(0, 2));
  expect(new Set(starts.map(String)).size).toBe(1000);
  expect(Math.max(...starts.flat())).toBe(93);
});

test("a follow-up is timed after a request that leaves its start in the cache", async () => {
  const timeOf = ({ requests }) => (requests[0].prompt.length > 2000 ? 60 : 700);
  const { samples, requests } = await collect(["follow-up"], timeOf);

  const [first, second] = requests.slice(-2);
  expect(second.prompt.slice(0, -32)).toEqual(first.prompt);
  expect(second.cached).toEqual({ least: 1936, most: 2000 });
  expect(figureOf(samples, "follow-up").median).toBe(60);
});

test("three other chats come between an interleaved follow-up and its start", async () => {
  const { requests } = await collect(["follow-up-interleaved"], () => 100);
  const prompts = requests.slice(-5).map(({ prompt }) => prompt);
  expect(prompts.map(({ length }) => length)).toEqual([2000, 2000, 2000, 2000, 2032]);
  expect(prompts[4].slice(0, -32)).toEqual(prompts[0]);
  expect(new Set(prompts.map(([first]) => first)).size).toBe(4);
});

test("a short request meets the long reply at varying moments", async () => {
  const { rounds } = await collect(["first-token-busy"], () => 20);
  const delays = rounds
    .filter(({ background }) => background?.newTokens === 2000)
    .map(({ delayMs }) => delayMs);
  expect(Math.min(...delays)).toBeLessThan(20);
  expect(Math.max(...delays)).toBeGreaterThan(80);
});

test("concurrent requests are not timed until their time is steady", async () => {
  const times = [2000, 1200, 700];
  const timeOf = ({ requests }) => (requests[0].newTokens === 256 ? (times.shift() ?? 400) : 100);
  expect((await collect(["concurrent-8"], timeOf)).samples).toEqual({ "concurrent-8": [400, 400, 400] });
});

test("a time that never settles is taken all the same", async () => {
  let count = 0;
  const { samples } = await collect(["concurrent-2"], () => (count++ % 2 ? 200 : 400));
  expect(samples["concurrent-2"]).toHaveLength(3);
});
