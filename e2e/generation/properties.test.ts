/** Different roads to the same logits, on the tiny checkpoints. */
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import {
  freshRunner as freshRunnerOn,
  load,
  loadForTest,
  loadTight,
  MAX_RELATIVE_ERROR,
  reply,
} from "../../src/generation/testing/runners.ts";
import { GREEDY } from "../../src/generation/types.ts";
import { Readback } from "../../src/gpu/readback.ts";
import { relativeError } from "../accuracy/distances.ts";
import { readFixture } from "../accuracy/fixtures.ts";
import { expectPrefillAsDecode } from "./testing/lengths.ts";

/** It has windows of 24, of which one request needs two pages. */
const GEMMA = "gemma3_text";
const GRANITE = "granitemoe";
const IDS = readFixture(GEMMA).ids;

const shared = { [GEMMA]: await load(GEMMA), [GRANITE]: await load(GRANITE) };
afterAll(() => {
  for (const { executor } of Object.values(shared)) executor.device.destroy();
});

const freshRunner = (programs = shared[GEMMA], pace) => freshRunnerOn(programs, pace);

/** Overwrites the cache, so it comes last in a test. */
async function expectAsFresh(logits, ids, name = GEMMA) {
  const fresh = await freshRunner(shared[name]).logits(ids);
  expect(relativeError(logits, fresh)).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
}

describe("the same logits come", () => {
  // fusion.large.test.ts leaves the rules out one at a time.
  test("without any fusion", { tags: "large" }, async () => {
    const name = "qwen3_5_moe_text";
    const [fused, unfused] = [await loadForTest(name), await loadForTest(name, { rules: [] })];
    expect(unfused.decode.for(1).dispatches.length).toBeGreaterThan(
      2 * fused.decode.for(1).dispatches.length,
    );
    const logitsOf = (programs) => freshRunner(programs).logits(readFixture(name).ids.slice(0, 66));
    expect(relativeError(await logitsOf(unfused), await logitsOf(fused))).toBeLessThanOrEqual(
      MAX_RELATIVE_ERROR,
    );
  });

  test("from weights that are split over buffers", { tags: "large" }, async () => {
    const programs = await loadForTest(GRANITE, {
      contextLength: 256,
      maxChunkTokens: 16,
      // The sampler's histograms just fit. The partial sums of a real GPU's split kernels would not.
      capabilities: { maxBindingBytes: 33_000, busyWorkgroups: 1, software: true },
    });
    const split = programs.compiled.resources.map(({ name }) => name).filter((name) => name.endsWith("#1"));
    expect(split.join()).toMatch(/embed_tokens.*input_linear.*output_linear/);
    const ids = readFixture(GRANITE).ids.slice(0, 66);
    await expectAsFresh(await freshRunner(programs).logits(ids), ids, GRANITE);
  });

  test.for([GEMMA, GRANITE])("token by token as from prefill in %s", async (name) => {
    const ids = readFixture(name).ids.slice(0, 165);
    const onSubmit = vi.fn();
    const runner = freshRunner(shared[name], { onSubmit });
    let logits;
    for (let length = 1; length <= ids.length; length++) logits = await runner.logits(ids.slice(0, length));
    expect(onSubmit, "prefill").not.toHaveBeenCalled();
    await expectAsFresh(logits, ids, name);
  });
});

test("a cache of eight bits takes about half the memory, and moves the logits little", {
  tags: "large",
}, async () => {
  const [f16, q8] = [await loadForTest("llama"), await loadForTest("llama", { kvQuantization: "q8" })];
  expect(q8.executor.bytesOf("cache") / f16.executor.bytesOf("cache")).toBeLessThan(0.6);
  const error = relativeError(await freshRunner(q8).logits(IDS), await freshRunner(f16).logits(IDS));
  expect(error).toBeGreaterThan(0);
  expect(error).toBeLessThanOrEqual(3e-2);
});

// Tiles are 8, 16, 32 and 64 tokens, a chunk is 64, and prefill leaves the last token to decode.
test("a prompt that ends at the edge of a tile or a chunk gives what decode gives", () =>
  expectPrefillAsDecode([
    1,
    2,
    3,
    ...[8, 16, 32, 64, 128, 256].flatMap((edge) => [edge, edge + 1, edge + 2]),
  ]));

test("a prefill that writes nothing would be seen, even where the right keys lay before", async () => {
  const ids = IDS.slice(0, 40);
  await freshRunner().logits(ids);
  const idle = shared[GEMMA].prefill.map((program) => ({
    ...program,
    dispatches: program.dispatches.slice(0, 1),
  }));
  await expect(freshRunner({ ...shared[GEMMA], prefill: idle }).logits(ids)).rejects.toThrow(/not finite/);
});

describe("a reused prefix equals a fresh one", async () => {
  const tight = await loadTight(GEMMA);
  afterAll(() => tight.executor.device.destroy());

  test.for([
    ["at the end of the cache", tight, 200, 200],
    ["as far back as the windows' two pages reach", tight, 151, 151],
    ["past their reach", tight, 150, 0],
    ["anywhere, with memory to spare", shared[GEMMA], 94, 94],
  ])("%s", async ([, programs, common, cachedTokens]) => {
    const prompt = [...IDS.slice(0, common), ...IDS.slice(3, 9)];
    const runner = freshRunner(programs);
    await runner.logits(IDS);
    expect(await reply(runner, prompt, { maxTokens: 1 })).toMatchObject({ cachedTokens });
    await expectAsFresh(await runner.logits(prompt), prompt);
  });

  test.for([
    ["a few steps ran past the end token", 4, true],
    ["so many ran past it that they took the windows' pages", 64, false],
  ])("after %s", async ([, decode, reuses]) => {
    const prompt = IDS.slice(0, 60);
    const { tokens } = await reply(freshRunner(), prompt);
    const stop = 8;
    const runner = freshRunner(tight, { decode });
    const stopped = await reply(runner, prompt, { maxTokens: 300, endTokens: new Set([tokens[stop]]) });
    expect(stopped.tokens).toEqual(tokens.slice(0, stop + 1));

    const next = [...prompt, ...stopped.tokens, ...IDS.slice(3, 9)];
    const { cachedTokens } = await reply(runner, next, { maxTokens: 1 });
    expect(cachedTokens).toBe(reuses ? prompt.length + stop : 0);
    await expectAsFresh(await runner.logits(next), next);
  });

  test("after a reply ran to its limit, whose last token never entered the cache", async () => {
    const runner = freshRunner();
    const { tokens } = await reply(runner, IDS.slice(0, 20));
    const next = [...IDS.slice(0, 20), ...tokens, 5];
    await expectAsFresh(await runner.logits(next), next);
  });

  test("after the reader left in mid-reply", async () => {
    const runner = freshRunner();
    const { tokens } = await reply(runner, IDS.slice(0, 20), {
      maxTokens: 100,
      until: ({ length }) => length > 4,
    });
    const next = [...IDS.slice(0, 20), ...tokens, 5, 6];
    await expectAsFresh(await runner.logits(next), next);
  });

  test("after an abort in the middle of a chunk", async () => {
    const controller = new AbortController();
    const perChunk = shared[GEMMA].prefill[0].dispatches.length;
    const onSubmit = vi.fn(() => onSubmit.mock.calls.length === perChunk + 5 && controller.abort("enough"));
    const runner = freshRunner(shared[GEMMA], { prefill: 0, onSubmit });
    await expect(runner.logits(IDS, controller.signal)).rejects.toBe("enough");
    expect(onSubmit).toHaveBeenCalledTimes(perChunk + 5);
    expect(await reply(runner, IDS, { maxTokens: 1 })).toMatchObject({ cachedTokens: 64 });
    await expectAsFresh(await runner.logits(IDS), IDS);
  });
});

describe("generate", () => {
  const sampling = { ...GREEDY, temperature: 2, topK: 50, topP: 0.95, frequencyPenalty: 0.5, seed: 3 };

  test.for([
    ["from one token", 1],
    ["up to the context's last position", 512 - 12],
  ])("picks what logits and argmax pick, %s", async ([, length]) => {
    const ids = Array.from({ length }, (_, index) => IDS[index % IDS.length]);
    const runner = freshRunner();
    const { tokens } = await reply(runner, [...ids]);
    while (ids.length < length + 12) {
      const logits = await runner.logits(ids);
      for (const token of ids.slice(length)) logits[token] = -Infinity;
      ids.push(logits.indexOf(Math.max(...logits)));
    }
    expect(tokens).toEqual(ids.slice(length));
  });

  test("draws the same reply at any pace, and makes no buffer, bind group or pipeline", async () => {
    const runners = [1, 7, 1000].map((decode) => freshRunner(shared[GEMMA], { decode }));
    // On a software GPU the first request that draws compiles the sampler for it.
    await reply(freshRunner(), [1], { maxTokens: 1, sampling });
    const { handle } = shared[GEMMA].executor.device;
    const makers = ["createBuffer", "createBindGroup", "createComputePipelineAsync"].map((name) =>
      vi.spyOn(handle, name),
    );
    onTestFinished(() => vi.restoreAllMocks());
    const replies = [];
    for (const runner of runners)
      replies.push(await reply(runner, IDS.slice(0, 9), { maxTokens: 70, sampling }));
    expect(new Set(replies[0].tokens).size).toBeGreaterThan(20);
    expect(replies).toEqual([replies[0], replies[0], replies[0]]);
    for (const maker of makers) expect(maker).not.toHaveBeenCalled();
  });

  test("follows a constraint that changes with each token, and tells it of all but the end token", async () => {
    const allowedAfter = (count) => (count === 9 ? [7] : [10 + count, 100 + count, 200 + count]);
    const accepted = [];
    const constraint = {
      accept: (token) => accepted.push(token),
      allowed() {
        const mask = new Uint32Array(9);
        for (const token of allowedAfter(accepted.length)) mask[token >> 5] |= 1 << (token % 32);
        return mask;
      },
    };
    const runner = freshRunner();
    const ids = IDS.slice(0, 9);
    const { tokens } = await reply(runner, [...ids], { constraint, endTokens: new Set([7]) });
    for (let count = 0; count < 10; count++) {
      const logits = await runner.logits(ids);
      ids.push(allowedAfter(count).reduce((best, token) => (logits[token] > logits[best] ? token : best)));
    }
    expect([tokens, accepted]).toEqual([ids.slice(9), ids.slice(9, -1)]);
  });

  test("rejects with an abort's reason", async () => {
    const controller = new AbortController();
    const runner = freshRunner();
    const until = () => controller.abort("enough");
    await expect(reply(runner, [1, 2], { signal: controller.signal, until })).rejects.toBe("enough");
    await expectAsFresh(await runner.logits([1, 2, 3]), [1, 2, 3]);
  });
});

test("a profile has a time for every kernel, and harms no later request", async () => {
  const { decode, prefill } = shared[GRANITE];
  const runner = freshRunner(shared[GRANITE]);
  const before = await runner.logits(IDS.slice(0, 30));
  const profile = await runner.profile();
  for (const [{ kernels, dispatches, ms }, program] of [
    [profile.decode, decode.for(1).dispatches],
    [profile.prefill, prefill[0].dispatches],
  ]) {
    expect(kernels.map(({ name }) => name)).toEqual([...new Set(program.map(({ name }) => name))]);
    expect(kernels.filter((kernel) => !(kernel.ms > 0 && kernel.ms < ms))).toEqual([]);
    expect(kernels.reduce((sum, kernel) => sum + kernel.dispatches, 0)).toBe(dispatches);
  }
  expect(await runner.logits(IDS.slice(0, 30))).toEqual(before);
  await expect(runner.profile(AbortSignal.abort("enough"))).rejects.toBe("enough");
});

describe("a failure is an error and never a token", () => {
  test.for([
    ["logits", "layers.1.input_layernorm.weight"],
    ["generate", "layers.1.input_layernorm.weight"],
    // This one reaches the logits through the cache and the scores alone.
    ["generate", "k_norm.weight"],
  ])("%s with a NaN in %s, of which the cache keeps nothing", async ([call, weight]) => {
    const { executor, compiled } = shared[GEMMA];
    const gain = compiled.resources.find(({ name }) => name.includes(weight));
    const sound = new Float32Array(await new Readback(executor.device, executor.bufferOf(gain)).read());
    const runner = freshRunner();
    const before = await runner.logits(IDS.slice(0, 9));

    executor.write(gain, sound.with(-1, NaN));
    const ids = IDS.slice(1, 40);
    const failing = call === "logits" ? runner.logits(ids) : reply(runner, ids);
    const [{ reason }] = await Promise.allSettled([failing]);
    executor.write(gain, sound);
    expect(reason).toMatchObject({ code: "gpu-error", message: expect.stringMatching(/not finite/) });
    expect(await runner.logits(IDS.slice(0, 9))).toEqual(before);
  });

  test.for([
    ["disposed", "prefill", 1, (device) => device.destroy()],
    ["disposed", "decode", 7, (device) => device.destroy()],
    ["device-lost", "decode", 7, (device) => device.handle.destroy()],
  ])("%s during %s, and for every later request", async ([code, , submissions, end]) => {
    const programs = await loadForTest(GEMMA);
    const onSubmit = vi.fn(() => onSubmit.mock.calls.length === submissions && end(programs.executor.device));
    const runner = freshRunner(programs, { onSubmit });
    await expect(reply(runner, IDS.slice(0, 70), { maxTokens: 100 })).rejects.toMatchObject({ code });
    await expect(runner.logits([1, 2])).rejects.toMatchObject({ code });
  });
});
