import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Pacer } from "./pacer.ts";

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Submits all at once. Each submission is of `units` and ends at one of the given times from now. */
async function run(pacer, work, units, ...endsMs) {
  for (const ms of endsMs) pacer.measure(work, units, new Promise((resolve) => setTimeout(resolve, ms)));
  await vi.runAllTimersAsync();
  return pacer.budget(work);
}

test("starts with one token, and learns each kind of work by itself", async () => {
  const pacer = new Pacer();
  await run(pacer, "prefill", 1e12, 10);
  expect(pacer.budget("decode")).toBe(1);
});

test("a submission outlasts a slow round trip", async () => {
  expect(await run(Object.assign(new Pacer(), { roundTripMs: 100 }), "decode", 5, 10)).toBeCloseTo(50);
});

test("time in the queue behind another submission does not count", async () => {
  expect(await run(Object.assign(new Pacer(), { roundTripMs: 100 }), "decode", 5, 10, 20, 30)).toBeCloseTo(
    50,
  );
});

test("time between requests does not count", async () => {
  const pacer = Object.assign(new Pacer(), { roundTripMs: 100 });
  await run(pacer, "decode", 5, 10);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(await run(pacer, "decode", 5, 10)).toBeCloseTo(50);
});

test("follows a GPU that slows down", async () => {
  const pacer = Object.assign(new Pacer(), { roundTripMs: 100 });
  await run(pacer, "prefill", 1e9, 1, 2, 3);
  const slow = Array.from({ length: 20 }, (_, index) => 100 * (index + 1));
  expect((await run(pacer, "prefill", 1e9, ...slow)) / 1e9).toBeCloseTo(1, 1);
});

test("a failed submission rejects, and teaches nothing", async () => {
  const pacer = new Pacer();
  await expect(pacer.measure("decode", 9, Promise.reject(new Error("lost")))).rejects.toThrow("lost");
  expect(pacer.budget("decode")).toBe(1);
});
