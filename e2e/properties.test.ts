/**
 * Different roads to the same logits, on the tiny checkpoints. The options are those of accuracy.test.ts,
 * so that a software GPU compiles most of these pipelines once for both.
 */
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { RULE_NAMES } from "../src/compiler/fuse.ts";
import { openDevice } from "../src/gpu/device.ts";
import { Readback } from "../src/gpu/readback.ts";
import { testGpu } from "../src/gpu/testing/devices.ts";
import { openFolderSource } from "../src/loader/folder-source.ts";
import { loadPrograms } from "../src/runtime/programs.ts";
import { Runner } from "../src/runtime/runner.ts";
import { GREEDY } from "../src/runtime/testing/sampling.ts";
import { relativeError } from "./accuracy/distances.ts";
import { readFixture } from "./accuracy/fixtures.ts";

/** Its windows of 24 lie in rings of 128 slots. */
const GEMMA = "gemma3_text";
const GRANITE = "granitemoe";
const IDS = readFixture(GEMMA).ids;

/** Sums in another order round a few keys and values to the neighbouring f16. */
const MAX_RELATIVE_ERROR = 5e-4;

async function load(name, tuning) {
  const device = await openDevice(await testGpu(), { portable: true });
  const source = await openFolderSource(readFixture(name).folder);
  return loadPrograms(device, source, { quantization: "none", maxChunkTokens: 64, ...tuning });
}

async function loadForTest(name, tuning) {
  const programs = await load(name, tuning);
  onTestFinished(() => programs.executor.device.destroy());
  return programs;
}

const shared = { [GEMMA]: await load(GEMMA), [GRANITE]: await load(GRANITE) };
afterAll(() => {
  for (const { executor } of Object.values(shared)) executor.device.destroy();
});

/** A runner that takes the cache for empty. Its pace is fixed, so that no test depends on the GPU's speed. */
function freshRunner(programs = shared[GEMMA], { decode = 4, prefill = Infinity, onSubmit } = {}) {
  const measure = (_work, _units, done) => {
    onSubmit?.();
    return done;
  };
  return new Runner(programs, {
    budget: (work) => ({ decode, prefill })[work],
    dispatchLimit: () => Infinity,
    measure,
  });
}

/** Overwrites the cache, so it comes last in a test. */
async function expectAsFresh(logits, ids, name = GEMMA) {
  const fresh = await freshRunner(shared[name]).logits(ids);
  expect(relativeError(logits, fresh)).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
}

/** Left alone, a random model says one token for ever, and a reply would show no mistake. */
const NO_REPEATS = { ...GREEDY, presencePenalty: 1000 };

const request = (prompt, options) => ({
  prompt,
  maxTokens: 12,
  endTokens: new Set(),
  sampling: NO_REPEATS,
  ...options,
});

async function reply(runner, prompt, options) {
  const result = { tokens: [] };
  for await (const { tokens, cachedTokens } of runner.generate(request(prompt, options))) {
    result.tokens.push(...tokens);
    result.cachedTokens = cachedTokens;
  }
  return result;
}

const kernelsOf = ({ decode }) => decode.map(({ name }) => name);

describe("the same logits come", () => {
  const without = (rule) => RULE_NAMES.filter((other) => other !== rule);

  test.for([
    ["any fusion", GEMMA, []],
    ...RULE_NAMES.map((rule) => [`the rule "${rule}"`, rule === "mix" ? GRANITE : GEMMA, without(rule)]),
  ])("without %s in %s", async ([, name, rules]) => {
    const programs = await loadForTest(name, { rules });
    expect(kernelsOf(programs).length).toBeGreaterThan(kernelsOf(shared[name]).length);
    const ids = readFixture(name).ids.slice(0, 66);
    await expectAsFresh(await freshRunner(programs).logits(ids), ids, name);
  });

  test("from weights that are split over buffers", async () => {
    const programs = await loadForTest(GRANITE, {
      contextLength: 256,
      maxChunkTokens: 16,
      capabilities: { maxBindingBytes: 2 ** 15 },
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

describe("a reused prefix equals a fresh one", () => {
  test.for([
    ["at the end of the cache", 200, 200],
    ["as far back as the rings reach", 95, 95],
    ["past the rings' reach", 94, 0],
  ])("%s", async ([, common, cachedTokens]) => {
    const prompt = [...IDS.slice(0, common), ...IDS.slice(3, 9)];
    const runner = freshRunner();
    await runner.logits(IDS);
    expect(await reply(runner, prompt, { maxTokens: 1 })).toMatchObject({ cachedTokens });
    await expectAsFresh(await runner.logits(prompt), prompt);
  });

  test.for([
    ["a few steps ran past the end token", 4, true],
    ["so many ran past it that they went round the rings", 64, false],
  ])("after %s", async ([, decode, reuses]) => {
    const prompt = IDS.slice(0, 40);
    const { tokens } = await reply(freshRunner(), prompt);
    const stop = 2;
    const runner = freshRunner(shared[GEMMA], { decode });
    const stopped = await reply(runner, prompt, { maxTokens: 300, endTokens: new Set([tokens[stop]]) });
    expect(stopped.tokens).toEqual(tokens.slice(0, stop + 1));

    const next = [...prompt, ...stopped.tokens, ...IDS.slice(3, 9)];
    const { cachedTokens } = await reply(runner, next, { maxTokens: 1 });
    expect(cachedTokens).toBe(reuses ? prompt.length + stop + 1 : 0);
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
    const next = IDS.slice(0, 20);
    for await (const { tokens } of runner.generate(request([...next], { maxTokens: 100 }))) {
      if (next.push(...tokens) > 24) break;
    }
    next.push(5, 6);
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

  test("rejects with an abort's reason", async () => {
    const controller = new AbortController();
    const runner = freshRunner();
    const batches = runner.generate(request([1, 2], { signal: controller.signal }));
    await batches.next();
    controller.abort("enough");
    await expect(batches.next()).rejects.toBe("enough");
    await expectAsFresh(await runner.logits([1, 2, 3]), [1, 2, 3]);
  });
});

describe("a failure is an error and never a token", () => {
  test.for(["logits", "generate"])(
    "%s with a NaN in a weight, of which the cache keeps nothing",
    async (call) => {
      const programs = await loadForTest(GEMMA);
      const { executor, compiled } = programs;
      const gain = compiled.resources.find(({ name }) => name.endsWith("layers.1.input_layernorm.weight"));
      const sound = await new Readback(executor.device, executor.bufferOf(gain)).read();
      const runner = freshRunner(programs);

      executor.write(gain, Float32Array.of(NaN));
      const ids = IDS.slice(0, 40);
      const failing = call === "logits" ? runner.logits(ids) : reply(runner, ids);
      await expect(failing).rejects.toMatchObject({
        code: "gpu-error",
        message: expect.stringMatching(/not finite/),
      });
      executor.write(gain, new Float32Array(sound));
      await expectAsFresh(await runner.logits(IDS.slice(0, 9)), IDS.slice(0, 9));
    },
  );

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
