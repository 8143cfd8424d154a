import { expect, onTestFinished, test, vi } from "vitest";
import { meterUsage } from "./usage.ts";

test("usage follows the choice that started first, whichever answers first", () => {
  const now = vi.spyOn(performance, "now").mockReturnValue(1000);
  onTestFinished(() => now.mockRestore());
  const meter = meterUsage({ ids: Array(110).fill(0) });
  for (const [atMs, choice, admittedAtMs, cachedTokens, tokenCount] of [
    [1500, 1, 1400, 109, 1],
    [1550, 0, 1400, 10, 1],
    [1700, 2, 1600, 109, 9],
  ]) {
    now.mockReturnValue(atMs);
    meter.count(choice, { admittedAtMs, cachedTokens }, tokenCount);
  }
  expect(meter.usage()).toEqual({
    prompt_tokens: 110,
    completion_tokens: 11,
    total_tokens: 121,
    prompt_tokens_details: { cached_tokens: 10 },
    timings: {
      queued_ms: 400,
      first_token_ms: 100,
      total_ms: 300,
      prefill_tokens_per_second: 1000,
      decode_tokens_per_second: 50,
    },
  });
});

test("the counts of a prediction add up over choices, and leave out what came after a stop", () => {
  const meter = meterUsage({ ids: [1] }, { hasPrediction: true });
  const [right, wrong] = [
    { accepted: 1, rejected: 0 },
    { accepted: 0, rejected: 5 },
  ];
  meter.count(0, { predicted: [right, right, wrong] }, 3);
  meter.count(1, {}, 4);
  meter.count(1, { predicted: [right, right, wrong] }, 1);
  expect(meter.usage().completion_tokens_details).toEqual({
    accepted_prediction_tokens: 3,
    rejected_prediction_tokens: 5,
  });
});

test("a reply that arrives in one batch has the speed of the whole request", () => {
  const now = vi.spyOn(performance, "now").mockReturnValue(1500);
  onTestFinished(() => now.mockRestore());
  const meter = meterUsage({ ids: [1] });
  meter.count(0, { admittedAtMs: 1400, cachedTokens: 0 }, 4);
  expect(meter.usage().timings.decode_tokens_per_second).toBe(40);
});
