/** Requests in company get what they get alone, in every kind of model. */
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { StepEncoder } from "../../src/generation/step-encoder.ts";
import {
  freshRunner,
  load,
  loadForTest,
  NO_REPEATS,
  reply,
  seeded,
} from "../../src/generation/testing/runners.ts";
import { GREEDY } from "../../src/generation/types.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { readFixture } from "../accuracy/fixtures.ts";

const IDS = readFixture("qwen3_5").ids;
const HOT = { ...GREEDY, temperature: 2 };

/** Allows other tokens after each one. */
function changingConstraint() {
  let count = 0;
  return {
    accept: () => count++,
    allowed: () => Uint32Array.from({ length: 8 }, (_, word) => 0x01010101 << ((word + count) % 8)),
  };
}

/** Each differs from its neighbours in length, in its end and in every setting. No two prompts start alike. */
const requestsOf = () =>
  [
    [70, { maxTokens: 20 }],
    [1, { maxTokens: 9, sampling: { ...HOT, seed: 1, topK: 5 }, topLogprobs: 3 }],
    [130, { maxTokens: 14, sampling: { ...HOT, seed: 2, topP: 0.8, repetitionPenalty: 1.5 } }],
    [60, { maxTokens: 11, sampling: { ...HOT, seed: 3 }, constraint: changingConstraint() }],
    [9, { maxTokens: 30, sampling: { ...HOT, logitBias: new Map([[7, 9]]) }, endTokens: new Set([7]) }],
    [63, { maxTokens: 17, sampling: { ...HOT, seed: 4, minP: 0.2, frequencyPenalty: 1 } }],
    [20, { maxTokens: 23, topLogprobs: undefined }],
    [33, { maxTokens: 15, constraint: changingConstraint() }],
    [5, { maxTokens: 19, sampling: { ...HOT, seed: -1 } }],
  ].map(([length, options], index) => [
    [100 + index, ...IDS.slice(index, index + length - 1)],
    { topLogprobs: 1, ...options },
  ]);

async function repliesAlone(programs, requests) {
  const replies = [];
  for (const request of requests) replies.push(await reply(freshRunner(programs), ...request));
  return replies;
}

const repliesTogether = (runner, requests) =>
  Promise.all(requests.map((request) => reply(runner, ...request)));

function expectNoLeak({ memory: { cache, sequences } }) {
  const pools = [sequences, ...cache.groups.map(({ pool }) => pool), ...(cache.states ? [cache.states] : [])];
  expect(pools.map(({ inUse }) => inUse)).toEqual(pools.map(() => 0));
}

const LARGE = { tags: "large" };

describe("nine requests at once get the very tokens and log probabilities that they get alone, with", () => {
  for (const [kind, name, settings, options] of [
    ["sliding windows", "gemma3_text", {}, {}],
    ["the delta rule", "qwen3_5", {}, LARGE],
    ["Mamba-2", "granitemoehybrid", {}, LARGE],
    ["experts", "granitemoe", {}, LARGE],
    ["convolutions", "lfm2", {}, LARGE],
    ["shared keys", "gemma4_text", {}, LARGE],
    ["sinks and clamped experts", "gpt_oss", {}, LARGE],
    ["an 8-bit cache", "llama", { kvQuantization: "q8" }, LARGE],
    ["4-bit weights in the best tier", "llama", { quantization: "q4", kernels: "auto" }, LARGE],
    [
      "8-bit experts in the int8 tier",
      "qwen3_5_moe_text",
      { quantization: "q8", kernels: "auto", capabilities: { matrix: undefined } },
      LARGE,
    ],
  ]) {
    test(kind, options, async () => {
      const programs = await loadForTest(name, { ...settings, maxConcurrency: 9, firstPositions: 64 });
      const expected = await repliesAlone(programs, requestsOf());
      const rowCounts = options === LARGE ? [2, 4, 8] : [8];
      const used = vi.spyOn(programs.decode, "for");
      await Promise.all(rowCounts.map((rows) => programs.decode.prepare(rows)));
      // With the second pace, decode runs between any two dispatches of a chunk.
      for (const pace of [{}, { decode: 1, prefill: 1 }]) {
        const runner = freshRunner(programs, pace);
        expect(await repliesTogether(runner, requestsOf())).toEqual(expected);
        expectNoLeak(runner);
      }
      expect(Math.max(...used.mock.calls.flat())).toBeGreaterThan(4);
    });
  }
});

describe.for([
  ["mistral", []],
  ["lfm2", ["large"]],
])("in %s", async ([name, tags]) => {
  let programs;
  const loaded = async () => {
    programs ??= await load(name);
    await programs.decode.prepare(8);
    return programs;
  };
  afterAll(() => programs?.executor.device.destroy());

  test("choices of one prompt read it once", { tags }, async () => {
    const choices = [1, 2, 3].map((seed) => [
      IDS.slice(0, 100),
      { sampling: { ...HOT, seed }, topLogprobs: 0 },
    ]);
    const expected = await repliesAlone(await loaded(), choices);
    expect(await repliesTogether(freshRunner(programs), choices)).toEqual(
      expected.map((each, index) => ({ ...each, cachedTokens: index > 0 ? 99 : 0 })),
    );
  });

  test("constrained requests decode together, and one that fails or is aborted changes no other", {
    tags,
  }, async () => {
    const constrained = () =>
      [3, 4, 5].map((length) => [IDS.slice(length, 2 * length), { constraint: changingConstraint() }]);
    const expected = await repliesAlone(await loaded(), constrained());
    const runner = freshRunner(programs);
    const controller = new AbortController();
    let tokensLeft = 3;
    const stuck = {
      accept: () => tokensLeft--,
      allowed: () => (tokensLeft > 0 ? undefined : new Uint32Array(1)),
    };
    const failing = Promise.allSettled([
      reply(runner, [1], { constraint: stuck }),
      reply(runner, [2], {
        constraint: changingConstraint(),
        signal: controller.signal,
        until: () => controller.abort("enough"),
      }),
      reply(runner, [3], { until: () => JSON.parse("") }),
    ]);
    expect(await repliesTogether(runner, constrained())).toEqual(expected);
    expect((await failing).map(({ reason }) => reason.code ?? reason.name ?? reason)).toEqual([
      "invalid-request",
      "enough",
      "SyntaxError",
    ]);
    expectNoLeak(runner);
  });

  test("logits are answered between the tokens of a long reply", { tags }, async () => {
    const prompts = [IDS.slice(1, 70), IDS.slice(2, 9)];
    const expected = [];
    for (const ids of prompts) expected.push(await freshRunner(await loaded()).logits(ids));
    const runner = freshRunner(programs);
    let logits;
    const long = reply(runner, [1], { maxTokens: 400, until: () => logits !== undefined });
    logits = await Promise.all(prompts.map((ids) => runner.logits(ids)));
    expect(logits).toEqual(expected);
    expect((await long).tokens.length).toBeLessThan(100);
  });
});

test("LongRoPE gives each sequence of a batch its own frequencies", LARGE, async () => {
  const programs = await loadForTest("phi3");
  const requests = [10, 58, 90].map((length, index) => [
    IDS.slice(index, index + length),
    { topLogprobs: 0 },
  ]);
  const expected = await repliesAlone(programs, requests);
  await programs.decode.prepare(3);
  expect(await repliesTogether(freshRunner(programs), requests)).toEqual(expected);
});

describe("when memory is short", () => {
  const requests = [0, 1, 2, 3].map((seed) => [
    IDS.slice(seed, seed + 50),
    { maxTokens: 90, sampling: { ...NO_REPEATS, temperature: 1, seed } },
  ]);
  const tokensOf = (replies) => replies.map(({ tokens }) => tokens);

  test("requests are recomputed, with their penalties, and none fails", async () => {
    const programs = await loadForTest("mistral");
    const expected = await repliesAlone(programs, requests);
    const tight = { ...programs, capacity: new Map(programs.capacity) };
    for (const { name, pages } of programs.pageTables) tight.capacity.set(name, pages + 1);
    const admissions = vi.spyOn(StepEncoder.prototype, "start");
    onTestFinished(() => admissions.mockRestore());
    const runner = freshRunner(tight);
    expect(tokensOf(await repliesTogether(runner, requests))).toEqual(tokensOf(expected));
    expect(admissions.mock.calls.length).toBeGreaterThan(requests.length);
    expectNoLeak(runner);
  });

  test("a pool that the GPU will not grow is shared as it is", async () => {
    const gpu = watchGpu();
    const below = seeded(1);
    let expected;
    for (const skipped of [0, 3 + below(3), 6 + below(6)]) {
      const programs = await loadForTest("mistral");
      expected ??= await repliesAlone(programs, requests);
      const runner = freshRunner(programs);
      const failsAt = gpu.calls.allocation + skipped;
      gpu.fail("allocation", skipped);
      expect(tokensOf(await repliesTogether(runner, requests))).toEqual(tokensOf(expected));
      expect(gpu.calls.allocation).toBeGreaterThan(failsAt);
    }
  });

  test("a failed allocation costs later requests neither their context nor their concurrency", async () => {
    const gpu = watchGpu();
    const programs = await loadForTest("gemma3_text", { firstPositions: 64 });
    await programs.executor.reserve(512);
    const runner = freshRunner(programs);
    gpu.fail("allocation");
    await expect(runner.logits(IDS)).resolves.toHaveLength(programs.vocabularySize);

    gpu.fail("allocation", 0, { lasts: true });
    await repliesTogether(runner, [[[1]], [[2]]]);
    gpu.fail(undefined);
    let isAnswered = false;
    const long = reply(runner, [3], { maxTokens: 400, until: () => isAnswered });
    await reply(runner, [4], { maxTokens: 1 });
    isAnswered = true;
    expect((await long).tokens.length).toBeLessThan(100);
  });

  test("a program for more rows that finds no room gives way to a smaller one, and is tried again later", async () => {
    const gpu = watchGpu();
    const programs = await loadForTest("mistral");
    const runner = freshRunner(programs);
    gpu.fail("allocation");
    for (const rows of [1, 4]) {
      await programs.decode.prepare(8);
      expect(programs.decode.maxRows).toBe(rows);
    }
    await reply(runner, [1]);
    await runner.standAside();
    await programs.decode.prepare(8);
    expect(programs.decode.maxRows).toBe(8);
  });

  test("a queue that never drains gets its concurrency back", async () => {
    const gpu = watchGpu();
    const runner = freshRunner(await loadForTest("mistral"));
    gpu.fail("allocation");
    const asked = (token) => reply(runner, [token], { maxTokens: 2 });
    await Promise.all(Array.from({ length: 40 }, (_, token) => asked(token)));
    expect(runner.memory.sequences.capacity).toBeGreaterThan(1);
  });
});

test("a program for more rows that does not compile is given up, with one warning", async () => {
  const gpu = watchGpu();
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const programs = await loadForTest("mistral");
  const expected = await repliesAlone(programs, [[[1]], [[2]]]);
  // A software GPU's tiles have up to two rows, and a real one's up to four.
  gpu.miscompile((code) => code.replace(/const TILE_ROWS = [24]u/, "broken"));
  for (let attempt = 0; attempt < 5; attempt++) await programs.decode.prepare(2);
  expect(await repliesTogether(freshRunner(programs), [[[1]], [[2]]])).toEqual(expected);
  expect(warn.mock.calls).toEqual(
    [2, 4, 8].map((rows) => [expect.stringContaining(`decode program for ${rows} rows failed`)]),
  );
});

test("the programs for more rows take no memory beyond what was planned for them", async () => {
  const { executor, decode } = await loadForTest("mistral");
  await executor.grow("rows", 8);
  const plannedBytes = executor.device.bytes;
  await Promise.all([2, 4, 8].map((rows) => decode.prepare(rows)));
  expect([decode.readyRows, executor.device.bytes]).toEqual([[1, 2, 4, 8], plannedBytes]);
});
