/** A reply with speculation is the reply without, whatever the drafts, and it leaves the KV cache right. */
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createEngine } from "../../src/engine/node.ts";
import { DecodePrograms } from "../../src/generation/decode-programs.ts";
import { Speculation } from "../../src/generation/speculation/on-demand.ts";
import { StepTimes } from "../../src/generation/speculation/step-times.ts";
import { freshRunner, load, loadForTest, NO_REPEATS, reply } from "../../src/generation/testing/runners.ts";
import { GREEDY } from "../../src/generation/types.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { readFixture } from "../accuracy/fixtures.ts";

const IDS = readFixture("qwen3_5").ids;
const PROMPT = IDS.slice(0, 40);
const HOT = { ...GREEDY, temperature: 2 };
const LARGE = { tags: "large" };

const other = (token) => (token + 1) % 200;
/** From the plain reply to a prediction, and the least share of the reply that must come from it. */
const PREDICTIONS = {
  right: [(tokens) => tokens, 0.7],
  wrong: [(tokens) => tokens.map(other), 0],
  "right but for every fifth token": [
    (tokens) => tokens.map((token, at) => (at % 5 === 4 ? other(token) : token)),
    0.4,
  ],
  "short of a passage, and with one too many": [
    (tokens) => [...tokens.slice(0, 10), ...tokens.slice(17, 35), ...IDS.slice(90, 99), ...tokens.slice(35)],
    0.4,
  ],
  "right after a preamble": [(tokens) => tokens.slice(12), 0.4],
};

async function speculating(programs, rowCounts = [8]) {
  await Promise.all([programs.speculation.load(), ...rowCounts.map((rows) => programs.decode.prepare(rows))]);
  return programs;
}

const plainRunner = (programs) => freshRunner({ ...programs, speculation: undefined });

/** A reply, and beside it the counts of the prediction's tokens, and how many tokens came from steps with drafts. */
async function draftedReply(runner, prompt, options) {
  const counts = { accepted: 0, rejected: 0, drafted: 0 };
  const generate = (request) =>
    runner.generate({
      ...request,
      onBatch(batch) {
        for (const { accepted, rejected } of batch.predicted ?? []) {
          counts.accepted += accepted;
          counts.rejected += rejected;
          counts.drafted++;
        }
        return request.onBatch(batch);
      },
    });
  return [await reply({ generate }, prompt, options), counts];
}

function expectNoLeak({ memory: { cache, sequences } }) {
  for (const { inUse } of [sequences, ...cache.groups.map(({ pool }) => pool)]) expect(inUse).toBe(0);
}

/** Returns the counts. */
async function expectPlainReply(programs, options, predict = (tokens) => tokens, prompt = PROMPT) {
  const request = { maxTokens: 60, topLogprobs: 2, ...options };
  const plain = await reply(plainRunner(programs), prompt, request);
  const runner = freshRunner(programs);
  const [drafted, counts] = await draftedReply(runner, prompt, {
    ...request,
    prediction: predict(plain.tokens),
  });
  expect(drafted).toEqual(plain);
  expectNoLeak(runner);
  return counts;
}

describe("with sliding windows", () => {
  let programs;
  const loaded = async () =>
    (programs ??= await speculating(await load("gemma3_text", { speculation: true, firstPositions: 64 })));
  afterAll(() => programs?.executor.device.destroy());

  describe.for([
    ["greedy", NO_REPEATS],
    ["seeded", { ...HOT, seed: 5, topK: 40, topP: 0.9, minP: 0.01 }],
  ])("a %s reply is the plain one", ([, sampling]) => {
    test.for(Object.entries(PREDICTIONS))(
      "with a prediction that is %s",
      async ([name, [predict, share]]) => {
        const { accepted, rejected, drafted } = await expectPlainReply(await loaded(), { sampling }, predict);
        expect(accepted).toBeGreaterThanOrEqual(60 * share);
        expect(drafted).toBeGreaterThan(accepted);
        expect(rejected > 0).toBe(name !== "right");
      },
    );
  });

  test("a row's penalties count the guesses before it", async () => {
    // A few tokens take turns, so each comes several times within one draft.
    const logitBias = new Map([11, 12, 13].map((token) => [token, 60]));
    const sampling = {
      ...GREEDY,
      logitBias,
      frequencyPenalty: 2,
      presencePenalty: 1,
      repetitionPenalty: 1.05,
    };
    expect((await expectPlainReply(await loaded(), { sampling })).accepted).toBeGreaterThan(45);
  });

  test("a long reply, whose pages leave the window while guesses are in flight", async () => {
    const [predict] = PREDICTIONS["right but for every fifth token"];
    const options = { maxTokens: 300, sampling: { ...HOT, seed: 1 } };
    expect((await expectPlainReply(await loaded(), options, predict)).accepted).toBeGreaterThan(120);
  });

  test("a reply that repeats itself is drafted with no prediction, and one that does not is left plain", async () => {
    const steps = [];
    const runner = freshRunner(await loaded(), { decode: 1, onSubmit: (work) => steps.push(work) });
    const options = { maxTokens: 120, sampling: GREEDY, topLogprobs: 1 };
    const [looped, counts] = await draftedReply(runner, PROMPT, options);
    expect(steps.filter((work) => work === "decode").length).toBeLessThan(60);
    expect(counts.accepted).toBe(0);
    expect(looped).toEqual(await reply(plainRunner(programs), PROMPT, options));
    const prose = await expectPlainReply(programs, { sampling: { ...HOT, temperature: 5 } }, () => []);
    expect(prose.drafted).toBe(0);
  });

  test("drafts stop while they miss, and start again when they would hit", async () => {
    const options = { maxTokens: 260, sampling: { ...HOT, temperature: 5 } };
    const { tokens } = await reply(plainRunner(await loaded()), PROMPT, options);
    const isDrafted = [];
    await freshRunner(programs, { decode: 2 }).generate({
      ...options,
      prompt: PROMPT,
      endTokens: new Set(),
      prediction: tokens.slice(120),
      onBatch: (batch) => void isDrafted.push(...batch.tokens.map(() => batch.predicted !== undefined)),
    });
    expect([2, 100, 220].map((at) => isDrafted[at])).toEqual([true, false, true]);
  });

  describe("a follow-up gets the right logits from the cache", () => {
    /** `end` makes the options that end the reply at a token. */
    async function expectRightFollowUp(prompt, end) {
      const { tokens } = await reply(plainRunner(await loaded()), prompt, { maxTokens: 30 });
      for (const last of [3, 7, 8, 21]) {
        const options = { maxTokens: 30, ...end(tokens, last) };
        // It departs from the reply where the caller stopped reading, and from the guesses after that.
        const followUp = [...prompt, ...tokens.slice(0, last + 1), 5];
        const plain = plainRunner(programs);
        await reply(plain, prompt, options);
        const expected = await plain.logits(followUp.slice(0, -1));
        for (const prediction of [tokens, tokens.map((token, at) => (at >= last ? other(token) : token))]) {
          const runner = freshRunner(programs);
          const [, { accepted }] = await draftedReply(runner, prompt, { ...options, prediction });
          expect(accepted).toBeGreaterThan(0);
          expect(await runner.logits(followUp.slice(0, -1))).toEqual(expected);
          const { cachedTokens } = await reply(runner, followUp, { maxTokens: 1 });
          expect(cachedTokens).toBe(followUp.length - 1);
          expectNoLeak(runner);
        }
      }
    }

    test("after an end token inside a draft", () =>
      expectRightFollowUp(IDS.slice(0, 55), (tokens, last) => ({ endTokens: new Set([tokens[last]]) })));

    test("after a stop string inside a draft", () =>
      expectRightFollowUp(IDS.slice(0, 55), (_, last) => ({ until: ({ length }) => length > last })));

    test("after the limit of tokens inside a draft", () =>
      expectRightFollowUp(IDS.slice(0, 55), (_, last) => ({ maxTokens: last + 1 })));

    test("after a stop at a wrong guess, where the reply's last token is cached too", async () => {
      const { tokens } = await reply(plainRunner(await loaded()), PROMPT, { maxTokens: 40 });
      const prediction = tokens.map((token, at) => (at % 3 === 2 ? other(token) : token));
      for (const maxTokens of [9, 40]) {
        const runner = freshRunner(programs);
        const stopped = await reply(runner, PROMPT, {
          maxTokens,
          prediction,
          until: ({ length }) => length > 4,
        });
        const followUp = [...PROMPT, ...stopped.tokens, tokens[stopped.tokens.length]];
        const logits = await runner.logits(followUp);
        const expected = await plainRunner(programs).logits(followUp);
        for (const [token, logit] of expected.entries()) expect(logits[token]).toBeCloseTo(logit, 2);
      }
    });

    test("after the context's end inside a draft, and so does another conversation", async () => {
      const { contextLength } = (await loaded()).compiled.options;
      const prompt = Array.from({ length: contextLength - 21 }, (_, at) => IDS[at % IDS.length]);
      const bystander = IDS.slice(3, 80);
      async function logitsAfter(runner, prediction) {
        await runner.logits(bystander);
        const [{ tokens }, { accepted }] = await draftedReply(runner, prompt, { maxTokens: 21, prediction });
        return [
          { tokens, logits: [await runner.logits([...prompt, ...tokens]), await runner.logits(bystander)] },
          accepted,
        ];
      }
      const [expected] = await logitsAfter(plainRunner(programs));
      const [actual, accepted] = await logitsAfter(freshRunner(programs), [...expected.tokens, ...IDS]);
      expect(actual).toEqual(expected);
      expect(accepted).toBeGreaterThan(14);
    });
  });

  test("drafts share their steps with other choices, and with plain and constrained requests", async () => {
    const constraint = () => ({ accept() {}, allowed: () => new Uint32Array(8).fill(0x11111111) });
    const requestsOf = () =>
      [
        [PROMPT, { maxTokens: 50, sampling: { ...HOT, seed: 1, frequencyPenalty: 1 } }],
        [PROMPT, { maxTokens: 37, sampling: { ...HOT, seed: 2 } }],
        [IDS.slice(5, 75), { maxTokens: 20 }],
        [IDS.slice(9, 20), { maxTokens: 12, constraint: constraint() }],
      ].map(([prompt, options]) => [prompt, { topLogprobs: 1, ...options }]);
    const expected = [];
    for (const request of requestsOf()) expected.push(await reply(plainRunner(await loaded()), ...request));
    expected[1].cachedTokens = PROMPT.length - 1;
    for (const pace of [{}, { decode: 1, prefill: 1 }]) {
      const runner = freshRunner(programs, pace);
      const results = await Promise.all(
        requestsOf().map(([prompt, options], index) =>
          draftedReply(runner, prompt, { ...options, prediction: index === 2 ? [] : expected[index].tokens }),
        ),
      );
      expect(results.map(([each]) => each)).toEqual(expected);
      expect(results.map(([, { accepted }]) => accepted > 10)).toEqual([true, true, false, false]);
      expectNoLeak(runner);
    }
  });

  test("of twelve requests, some are aborted or fail with guesses in flight, and the others are unchanged", async () => {
    const requests = Array.from({ length: 12 }, (_, seed) => [
      [seed, ...IDS.slice(0, 30 + seed)],
      { maxTokens: 10 + 6 * seed, sampling: { ...HOT, seed, frequencyPenalty: 1 } },
    ]);
    const expected = [];
    for (const request of requests)
      expected.push((await reply(plainRunner(await loaded()), ...request)).tokens);
    const [predict] = PREDICTIONS["right but for every fifth token"];
    const runner = freshRunner(programs);
    const controller = new AbortController();
    const endings = {
      9: {
        signal: controller.signal,
        until: ({ length }) => void (length > 50 && controller.abort("aborted")),
      },
      10: {
        until({ length }) {
          if (length > 55) throw "failed";
        },
      },
    };
    const results = await Promise.allSettled(
      requests.map(([prompt, options], index) =>
        draftedReply(runner, prompt, { ...options, ...endings[index], prediction: predict(expected[index]) }),
      ),
    );
    expect(results.map(({ value, reason }) => reason ?? value[0].tokens)).toEqual(
      expected.with(9, "aborted").with(10, "failed"),
    );
    expect(results[11].value[1].accepted).toBeGreaterThan(10);
    expectNoLeak(runner);
  });

  test("requests that are preempted with guesses in flight are recomputed", async () => {
    const requests = [0, 1, 2].map((seed) => [
      IDS.slice(seed, seed + 50),
      { maxTokens: 150, sampling: { ...HOT, seed } },
    ]);
    const expected = [];
    for (const request of requests)
      expected.push((await reply(plainRunner(await loaded()), ...request)).tokens);
    const tight = { ...programs, capacity: new Map(programs.capacity) };
    for (const { name, pages } of programs.pageTables) tight.capacity.set(name, Math.min(pages + 1, 5));
    const runner = freshRunner(tight);
    const results = await Promise.all(
      requests.map(([prompt, options], index) =>
        draftedReply(runner, prompt, { ...options, prediction: expected[index] }),
      ),
    );
    expect(results.map(([{ tokens }]) => tokens)).toEqual(expected);
    for (const [, { accepted }] of results) expect(accepted).toBeGreaterThan(50);
    expectNoLeak(runner);
  });
});

describe("half-right drafts of 2, 4 and 8 rows give the plain reply, with", () => {
  test.for([
    ["an 8-bit cache", "llama", { kvQuantization: "q8" }],
    ["experts", "granitemoe", {}],
    ["shared keys", "gemma4_text", {}],
    ["sinks", "gpt_oss", {}],
    ["learned positions", "gpt2", {}],
    ["LongRoPE's switch inside a draft", "phi3", {}],
    ["4-bit weights in the best tier", "llama", { quantization: "q4", kernels: "auto" }],
    ["one request at a time", "mistral", { maxConcurrency: 1 }],
  ])("%s", LARGE, async ([, name, settings]) => {
    const programs = await loadForTest(name, { ...settings, speculation: true });
    const [predict] = PREDICTIONS["right but for every fifth token"];
    for (const rows of [2, 4, 8]) {
      await speculating(programs, [rows]);
      expect((await expectPlainReply(programs, {}, predict)).accepted).toBeGreaterThan(15);
    }
  });
});

test("a reply does not wait for the code or the programs of speculation", async () => {
  const programs = await loadForTest("gemma3_text", { speculation: true });
  programs.executor.bind = (
    (bind) => (launches) =>
      launches.some(({ name }) => name.startsWith("attention")) ? new Promise(() => {}) : bind(launches)
  )(programs.executor.bind.bind(programs.executor));
  expect((await expectPlainReply(programs, {})).drafted).toBe(0);
});

test("with no prediction, a reply that repeats itself loads speculation, and free prose does not", async () => {
  const programs = await loadForTest("gemma3_text", { speculation: true });
  const loads = vi.spyOn(programs.speculation, "load");
  const compiles = vi.spyOn(programs.decode, "prepare");
  await reply(freshRunner(programs), PROMPT, { maxTokens: 100 });
  expect(loads).not.toHaveBeenCalled();

  const looping = { maxTokens: 120, sampling: GREEDY };
  for (const spy of [loads, compiles]) {
    await reply(freshRunner(programs), PROMPT, looping);
    await Promise.all(spy.mock.results.map(({ value }) => value));
  }
  expect((await expectPlainReply(programs, looping, () => undefined)).drafted).toBeGreaterThan(60);
});

test("if a kernel of speculation fails to compile, replies stay plain, with one warning", async () => {
  const programs = await loadForTest("gemma3_text", { speculation: true });
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  watchGpu().miscompile((code) => code.replace("fn rankOf", "fn"));
  await programs.speculation.load();
  expect((await expectPlainReply(programs, {})).drafted).toBe(0);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("speculation is off")]]);
});

test("a model with recurrent state does not speculate", LARGE, async () => {
  const programs = await loadForTest("lfm2", { speculation: true });
  expect(programs.speculation).toBeUndefined();
  expect((await expectPlainReply(programs, {})).drafted).toBe(0);
});

test("through the API, a prediction changes only the counts in `usage`, with choices, stop strings and a lost device", async () => {
  const engineWith = async (speculation) => {
    const options = { quantization: "none", kernels: "portable", speculation };
    const engine = await createEngine(readFixture("gemma3_text").folder, options);
    onTestFinished(() => engine.dispose());
    return engine;
  };
  // Left alone, the engine would go by the speed of this machine, and by what has compiled so far.
  const spies = [
    vi.spyOn(StepTimes.prototype, "record").mockImplementation(() => {}),
    vi.spyOn(Speculation.prototype, "load"),
    vi.spyOn(DecodePrograms.prototype, "prepare"),
  ];
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
  });
  const [, loads, compiles] = spies;

  const [plain, fast] = [await engineWith(false), await engineWith(undefined)];
  // Letters come back from text as the same tokens.
  const letters = (await plain.tokenize("abcdefghijklmnopqrstuvwxyz")).map((token) => [token, 100]);
  const body = {
    prompt: PROMPT,
    max_tokens: 48,
    temperature: 0,
    frequency_penalty: 2,
    logit_bias: Object.fromEntries(letters),
    logprobs: 1,
  };
  const first = await plain.completions.create(body);
  const { text } = first.choices[0];
  const prediction = { type: "content", content: text };
  expect(first.usage).not.toHaveProperty("completion_tokens_details");
  const { usage } = await plain.completions.create({ ...body, prediction });
  expect(Object.values(usage.completion_tokens_details)).toEqual([0, 0]);
  expect(loads).not.toHaveBeenCalled();

  for (const spy of [loads, compiles]) {
    await fast.completions.create({ ...body, prediction });
    await Promise.all(spy.mock.results.map(({ value }) => value));
  }
  async function countsOf(more) {
    const { choices, usage } = await fast.completions.create({ ...body, prediction, ...more });
    expect(choices).toEqual((await plain.completions.create({ ...body, ...more })).choices);
    return Object.values(usage.completion_tokens_details);
  }
  // Each step of eight rows has seven guesses.
  expect(await countsOf({})).toEqual([42, 0]);
  expect(await countsOf({ stop: text.slice(17, 21) })).toEqual([19, 0]);
  expect((await countsOf({ n: 2 }))[0]).toBeGreaterThan(60);
  const [accepted, rejected] = await countsOf({
    prediction: { type: "content", content: `${text.slice(0, 3)}${"?".repeat(2000)}` },
  });
  expect(accepted).toBe(3);
  expect(rejected).toBeGreaterThanOrEqual(4);

  // The device is lost at the third submission, with drafts in flight.
  watchGpu().fail("loss", 2);
  await expect(fast.completions.create({ ...body, prediction })).rejects.toMatchObject({
    code: "device-lost",
  });
  expect((await fast.completions.create({ ...body, prediction })).choices[0].text).toBe(text);
});
