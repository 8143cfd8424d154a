import { expect, test } from "vitest";
import { collectSamples, figureOf } from "./measures.ts";
import { difference } from "./page/accuracy.ts";

test("speeds are those of the engine, on prompts that share no prefix", async () => {
  const firstTokens = [];
  // 10,000 tokens a second of prefill, and 500 of decode.
  async function timeMs({ prompt, newTokens }) {
    firstTokens.push(prompt[0]);
    return prompt.length / 10 + (newTokens - 1) * 2;
  }
  const samples = {};
  await collectSamples(timeMs, { measures: ["decode", "prefill-2048"], runs: 3, samples });

  expect(samples.decode).toHaveLength(3);
  expect(figureOf(samples, "decode").median).toBeCloseTo(500);
  expect(figureOf(samples, "prefill-2048").median).toBeCloseTo(10_000);
  expect(figureOf(samples, "sampled")).toBeUndefined();
  expect(firstTokens.filter((token, index) => token === firstTokens[index - 1])).toEqual([]);
});

test("a follow-up is timed after a request that leaves its start in the cache", async () => {
  const requests = [];
  async function timeMs(request) {
    requests.push(request);
    return request.primedTokens ? 60 : 700;
  }
  const samples = {};
  await collectSamples(timeMs, { measures: ["follow-up"], runs: 1, samples });

  const [first, second] = requests.slice(-2);
  expect(second.prompt.slice(0, -32)).toEqual(first.prompt);
  expect(figureOf(samples, "follow-up").median).toBe(60);
});

test("a spread has the median, the lowest and the highest", () => {
  const samples = { "prefill-512": [512, 64, 256, 128] };
  expect(figureOf(samples, "prefill-512")).toEqual({ median: 3000, lowest: 1000, highest: 8000 });
});

test("logits are compared by relative L2 and by KL divergence from the reference", () => {
  expect(difference(Float32Array.of(3, 5), Float32Array.of(3, 4)).relativeL2).toBeCloseTo(0.2);
  // The reference is (1/4, 3/4) and ours is (1/2, 1/2).
  const { klDivergence } = difference(Float32Array.of(7, 7), Float32Array.of(0, Math.log(3)));
  expect(klDivergence).toBeCloseTo(0.25 * Math.log(0.5) + 0.75 * Math.log(1.5), 6);
  expect(() => difference(Float32Array.of(Number.NaN), Float32Array.of(1))).toThrow("not finite");
});
