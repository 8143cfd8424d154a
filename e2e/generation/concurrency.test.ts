/** Seeded mixes of arrivals, forks, aborts, evictions and lost devices, through the public API. */
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { globals } from "webgpu";
import { createEngine, inspectModel } from "../../src/engine/node.ts";
import { Runner } from "../../src/generation/runner.ts";
import { seeded } from "../../src/generation/testing/runners.ts";
import { dawnGpu } from "../../src/gpu/dawn.ts";
import { intercept, watchGpu } from "../../src/gpu/testing/faults.ts";
import { readFixture } from "../accuracy/fixtures.ts";

// A real GPU's self-test has buffers of its own during a load, which the memory limit does not count.
vi.mock("../../src/runtime/self-test.ts", async (original) => ({
  ...(await original()),
  needsSelfTest: () => false,
}));

/** A real GPU splits attention further, so its programs for several rows need more memory. */
const SPLIT_BYTES = (await (await dawnGpu()).requestAdapter()).info.isFallbackAdapter ? 0 : 200_000;
const OPTIONS = { quantization: "none", kernels: "portable", contextLength: 256 };

async function engineFor(name, options) {
  const engine = await createEngine(readFixture(name).folder, { ...OPTIONS, ...options });
  onTestFinished(() => engine.dispose());
  return engine;
}

async function textsOf(engine, body, signal) {
  const texts = [];
  for await (const { choices } of await engine.completions.create({ ...body, stream: true }, { signal }))
    for (const { index, text } of choices) texts[index] = (texts[index] ?? "") + text;
  return texts;
}

for (const [name, spareBytes, tags] of [
  ["mistral", 220_000, []],
  ["gemma3_text", 400_000, ["large"]],
  ["qwen3_5", 600_000, ["large"]],
]) {
  test(`in ${name}, each reply is a fresh engine's, every promise settles and no page leaks`, {
    tags,
  }, async () => {
    const { folder, ids } = readFixture(name);
    const bodies = [
      { prompt: ids.slice(0, 100), temperature: 0, presence_penalty: 2, max_tokens: 40 },
      { prompt: ids.slice(0, 130), temperature: 1.5, seed: 1, top_p: 0.9, n: 3, max_tokens: 12 },
      {
        prompt: [...ids.slice(0, 70), 1, 2],
        temperature: 2,
        seed: 2,
        logit_bias: { 258: 7 },
        max_tokens: 30,
      },
      { prompt: ids.slice(5, 9), temperature: 2, seed: 3, logit_bias: { 70: 6 }, stop: ["g", "F"], n: 2 },
      { prompt: ids.slice(3, 60), temperature: 2, seed: 4, max_tokens: 150, ignore_eos: true, priority: 1 },
      { prompt: ids.slice(7, 190), temperature: 2, seed: 5, max_tokens: 15, priority: -1 },
    ];
    const expected = [];
    for (const body of bodies) {
      const fresh = await engineFor(name, { maxConcurrency: 1 });
      expected.push(await textsOf(fresh, body));
      await fresh.dispose();
    }

    const gpu = watchGpu();
    const generate = vi.spyOn(Runner.prototype, "generate");
    onTestFinished(() => generate.mockRestore());
    const maxMemoryBytes = (await inspectModel(folder, OPTIONS)).gpuBytes + spareBytes + SPLIT_BYTES;
    const engine = await engineFor(name, { maxMemoryBytes, maxConcurrency: 4 });
    let peakBytes = 0;
    intercept(globals.GPUQueue, "submit", (submit, values) => {
      peakBytes = Math.max(peakBytes, engine.info.gpuBytes);
      submit(...values);
    });
    const below = seeded(name.length);
    const outcomes = [];
    for (let round = 0; round < 6; round++) {
      const isLost = round % 3 === 1;
      if (isLost) gpu.fail("loss", 2 + below(20));
      const requests = Array.from({ length: 10 }, async () => {
        const [index, delayMs, abortMs] = [below(bodies.length), below(40), below(4) ? undefined : below(60)];
        await setTimeout(delayMs);
        const signal = abortMs === undefined ? undefined : AbortSignal.timeout(abortMs);
        const [{ value, reason }] = await Promise.allSettled([textsOf(engine, bodies[index], signal)]);
        if (!reason) expect(value, `body ${index}`).toEqual(expected[index]);
        else if (reason !== signal?.reason) expect([reason.code, isLost]).toEqual(["device-lost", true]);
        outcomes.push(reason?.code === "device-lost" ? "lost" : reason ? "aborted" : "whole");
      });
      await Promise.all(requests);
      expect(await textsOf(engine, bodies[0])).toEqual(expected[0]);
      expect(engine.info.gpuBytes).toBe(gpu.liveBytes());
    }
    expect(peakBytes).toBeLessThanOrEqual(maxMemoryBytes);
    expect(new Set(outcomes)).toEqual(new Set(["whole", "aborted", "lost"]));

    // A loss costs one reload, however many requests meet it.
    const runners = [...new Set(generate.mock.contexts)];
    expect(runners.length).toBe(3);
    const { memory, programs } = runners.at(-1);
    const { cache } = memory;
    expect(programs.capacity.get("sequences")).toBeGreaterThan(1);
    for (const { pool } of cache.groups) expect([pool.inUse, pool.capacity]).toEqual([0, pool.limit]);
    expect(cache.states?.inUse ?? 0).toBe(0);
  });
}

test("1,000 queued requests all finish, within the memory limit", { tags: "large" }, async () => {
  const maxMemoryBytes = (await inspectModel(readFixture("mistral").folder, OPTIONS)).gpuBytes + 400_000;
  const engine = await engineFor("mistral", { maxMemoryBytes });
  const ask = (index) =>
    textsOf(engine, { prompt: [index % 250, 7], temperature: 2, seed: index % 250, max_tokens: 4 });
  const texts = await Promise.all(Array.from({ length: 1000 }, (_, index) => ask(index)));
  expect(texts.slice(750)).toEqual(texts.slice(0, 250));
  expect(await ask(3)).toEqual(texts[3]);
  expect(engine.info.gpuBytes).toBeLessThanOrEqual(maxMemoryBytes);
});
