/** How the runner feeds a GPU, on simulated time: nothing here depends on this machine's speed. */
import { expect, test, vi } from "vitest";
import { compileGraph, graphOf, INT8 } from "../compiler/testing/models.ts";
import { reply } from "./testing/runners.ts";
import { simulate } from "./testing/simulated-gpu.ts";

const graph = graphOf("qwen3-8b", { num_hidden_layers: 4 });
const compiled = compileGraph(graph, {
  capabilities: INT8,
  contextLength: 8192,
});
/** A step takes about 3 ms. */
const FAST = { flopsPerMs: 1e10, bytesPerMs: 2.7e8, pollMs: 1 };
const INTEGRATED = { flopsPerMs: 1e8, bytesPerMs: 2e7, pollMs: 1 };

test("a browser that answers only every 100 ms still keeps the GPU busy", async () => {
  const run = await simulate({ graph, compiled }, { ...FAST, pollMs: 100 });
  const { ms, busyShare } = await run((runner) => reply(runner, [1], { maxTokens: 600 }));
  expect((600 * 1000) / ms).toBeGreaterThan(200);
  expect(busyShare).toBeGreaterThan(0.75);
});

test("a mask is worked out while the GPU runs the next step", async () => {
  const run = await simulate({ graph, compiled }, FAST);
  const constraint = { allowed: () => void vi.advanceTimersByTime(1), accept() {} };
  const { busyShare } = await run((runner) => reply(runner, [1], { maxTokens: 100, constraint }));
  // One after the other, the step, the round trip and the mask would give 0.65.
  expect(busyShare).toBeGreaterThan(0.95);
});

test("a slow GPU gets a prompt of 4,000 tokens in submissions far below a watchdog's two seconds", async () => {
  const longest = compiled.stages.prefill.at(-1);
  const flops = longest.launches.map(
    ({ cost }) => cost?.({ position: 0, tokens: longest.target.tokens }).flops ?? 0,
  );
  expect(Math.max(...flops) / INTEGRATED.flopsPerMs, "one dispatch of a whole chunk").toBeGreaterThan(1000);

  const run = await simulate({ graph, compiled }, INTEGRATED);
  const { submissionsMs, busyShare } = await run((runner) => reply(runner, Array(4000).fill(1)));
  expect(Math.max(...submissionsMs)).toBeLessThan(400);
  expect(busyShare).toBeGreaterThan(0.95);
});
