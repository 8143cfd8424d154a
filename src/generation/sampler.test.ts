/** The GPU's sampler on fixed logits, against exact distributions. Seeds are fixed, so nothing here is luck. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { PICKED_SLOTS, samplerKernels } from "../../kernels/sample/sample.ts";
import { noise } from "../../kernels/testing/random.ts";
import { softmax } from "../../kernels/testing/reference.ts";
import { openDevice } from "../gpu/device.ts";
import { Readback } from "../gpu/readback.ts";
import { testGpu } from "../gpu/testing/devices.ts";
import { Executor, recordPass } from "../runtime/executor.ts";
import { createSampler } from "./sampler.ts";
import { GREEDY } from "./types.ts";

/** Odd, and several workgroups. */
const VOCABULARY = 3001;
const DRAWS = 2048;

let device;
let draw;
beforeAll(async () => {
  device = await openDevice(await testGpu(), { kernels: "portable" });
  draw = await samplerFor(VOCABULARY);
});
afterAll(() => device.destroy());

/** Gives a function that runs one request of `count` steps, each on the same logits. */
async function samplerFor(vocabulary) {
  const executor = new Executor(device);
  const kernels = samplerKernels(vocabulary, 64);
  const sampler = await createSampler(executor, kernels, vocabulary);
  const readback = new Readback(device, executor.bufferOf(kernels.buffers.picked));
  return async (logits, sampling, { count = 1, prompt = [], onPicks, ...request } = {}) => {
    executor.write(kernels.buffers.logits, Float32Array.from(logits));
    const picker = sampler.pickerFor({ sampling: { ...GREEDY, ...sampling }, prompt, ...request });
    await sampler.compile(picker.stages);
    picker.start(0, prompt);
    picker.prepareMask();
    picker.writeMask(0);
    const tokens = [];
    while (tokens.length < count) {
      const length = Math.min(PICKED_SLOTS, count - tokens.length);
      const step = { position: tokens.length, tokens: 1 };
      executor.writeRows([step]);
      const record = (encoder) =>
        recordPass(encoder, sampler.dispatchesFor([picker]), Array(length).fill(step));
      const picks = picker.read(await readback.read(record, sampler.pickedBytesFor([picker])), 0, length);
      onPicks?.(picks);
      tokens.push(...picks.tokens);
    }
    return tokens;
  };
}

/** The likeliest tokens are scattered over the vocabulary, and the first of them is its last. */
const tokenOfRank = (rank) => (VOCABULARY - 1 + 1237 * rank) % VOCABULARY;

function logitsByRank(logitOf) {
  const logits = Array(VOCABULARY);
  for (let rank = 0; rank < VOCABULARY; rank++) logits[tokenOfRank(rank)] = Math.fround(logitOf(rank));
  return logits;
}

/** As in a language model: chances that fall as a power of the rank. */
const ZIPF = logitsByRank((rank) => 9 - 1.5 * Math.log(rank + 1));
/** Two likely tokens, and two thirds of the mass in thousands that differ by a hair. */
const FLAT_TAIL = logitsByRank((rank) => (rank < 2 ? -13.5 : -20 - rank * 2e-5));

/** The tokens that may be drawn with their chances, likeliest first. The filters go in transformers' order. */
function exactChances(logits, { temperature, topK = 0, topP = 1, minP = 0, logitBias = new Map() }) {
  const withChances = (tokens) => {
    const chances = softmax(tokens.map(({ score }) => score));
    return tokens.map((token, index) => ({ ...token, chance: chances[index] }));
  };
  let kept = logits
    .map((logit, token) => ({ token, score: (logit + (logitBias.get(token) ?? 0)) / temperature }))
    .sort((a, b) => b.score - a.score);
  if (topK) kept = kept.filter(({ score }) => score >= kept[topK - 1].score);
  let before = 0;
  kept = withChances(kept).filter(({ chance }) => {
    before += chance;
    return before - chance < topP;
  });
  return withChances(kept.filter(({ chance }) => chance >= minP * kept[0].chance));
}

/** Pearson's statistic in standard deviations (Wilson and Hilferty), with rare neighbours pooled. */
function deviation(tokens, chances) {
  const counts = new Map();
  for (const token of tokens) counts.set(token, (counts.get(token) ?? 0) + 1);
  const pools = [];
  let left = tokens.length;
  for (const { token, chance } of chances) {
    if (pools.length === 0 || (pools.at(-1).expected >= 40 && left >= 20))
      pools.push({ expected: 0, seen: 0 });
    pools.at(-1).expected += chance * tokens.length;
    pools.at(-1).seen += counts.get(token) ?? 0;
    left -= chance * tokens.length;
  }
  const statistic = pools.reduce((sum, { expected, seen }) => sum + (seen - expected) ** 2 / expected, 0);
  const variance = 2 / (9 * (pools.length - 1));
  return (Math.cbrt(statistic / (pools.length - 1)) - 1 + variance) / Math.sqrt(variance);
}

const distinct = (tokens) => [...new Set(tokens)].sort((a, b) => a - b);

describe("the drawn distribution", () => {
  /** The first four tokens have 34% of the mass, and the first five 43%. */
  const closeRace = (rank) => (rank < 2 ? 0.1 : rank < 12 ? -rank * 1e-4 : -1e4);
  const logitBias = new Map([
    [tokenOfRank(0), -100],
    [tokenOfRank(900), 9],
  ]);

  const settings = [
    ["a high temperature", ZIPF, { temperature: 1.5 }],
    ["a low temperature and a bias", ZIPF, { temperature: 0.6, logitBias }],
    ["top-k", ZIPF, { temperature: 1.3, topK: 7 }],
    ["top-p", ZIPF, { temperature: 0.9, topP: 0.8 }],
    // Top-p of the whole vocabulary would keep all twelve.
    ["top-p of what top-k leaves", ZIPF, { temperature: 1.4, topK: 12, topP: 0.7 }],
    ["min-p", ZIPF, { temperature: 1.2, minP: 0.07 }],
    ["a long flat tail", FLAT_TAIL, { temperature: 1 }],
    ["top-p that ends inside a long flat tail", FLAT_TAIL, { temperature: 1, topP: 0.7 }],
  ];
  // Each draw with top-k or top-p takes a software GPU many passes.
  const isSlow = ([name]) => /^top-/.test(name) && name !== "top-p of what top-k leaves";
  test.for(settings.filter((each) => !isSlow(each)))("is exact with %s", expectExact);
  test.for(settings.filter(isSlow))("is exact with %s", { tags: "large" }, expectExact);

  async function expectExact([, logits, sampling]) {
    const tokens = await draw(logits, { ...sampling, seed: 1 }, { count: DRAWS });
    const chances = exactChances(logits, sampling);
    const allowed = new Set(chances.map(({ token }) => token));
    expect(distinct(tokens).filter((token) => !allowed.has(token))).toEqual([]);
    // A true sampler passes this 9,998 times in 10,000.
    expect(deviation(tokens, chances)).toBeLessThan(3.5);
    // The same draws must tell a temperature that is a third off, or the test has no power.
    const off = exactChances(logits, { ...sampling, temperature: sampling.temperature * 1.33 });
    expect(deviation(tokens, off)).toBeGreaterThan(3.5);
  }

  test.for([
    ["top-k parts scores that differ by a hair", closeRace, { topK: 5 }, 5],
    ["top-p parts scores that differ by a hair", closeRace, { topP: 0.39 }, 5],
    [
      "top-k keeps all that tie with its last",
      (rank) => (rank < 2 ? 0.5 : rank < 6 ? 0 : -0.1),
      { topK: 3 },
      6,
    ],
    ["top-k keeps no more than are in reach", (rank) => (rank < 3 ? 0 : -1e4), { topK: 50, topP: 0.999 }, 3],
    ["a top-k of one is greedy", (rank) => -rank * 1e-3, { topK: 1 }, 1],
    ["a top-p of zero keeps the best", (rank) => -rank * 1e-3, { topP: 0 }, 1],
    ["a min-p of one keeps the best", (rank) => -rank * 1e-3, { minP: 1 }, 1],
    ["a temperature near zero is greedy", (rank) => -rank * 1e-3, { temperature: 1e-40 }, 1],
  ])("%s", async ([, logitOf, sampling, kept]) => {
    const tokens = await draw(logitsByRank(logitOf), { temperature: 1, ...sampling }, { count: 128 });
    expect(distinct(tokens)).toEqual(distinct(Array.from({ length: kept }, (_, rank) => tokenOfRank(rank))));
  });
});

test("a seed repeats its tokens, and every bit of it counts", async () => {
  const reply = async (seed) => (await draw(ZIPF, { temperature: 1.5, seed }, { count: 24 })).join();
  const replies = [];
  for (const seed of [7, 8, -7, 7 + 2 ** 32, Number.MAX_SAFE_INTEGER]) replies.push(await reply(seed));
  expect(new Set(replies).size).toBe(replies.length);
  expect(await reply(7)).toBe(replies[0]);
});

describe("greedy", () => {
  test("takes the lowest of tied tokens, within a workgroup and across them", async () => {
    const tied = [2900, 1301, 1045, 1300];
    expect(
      await draw(
        ZIPF.map((_, token) => (tied.includes(token) ? -3 : -4)),
        {},
      ),
    ).toEqual([1045]);
  });

  test("reaches the end of a vocabulary with more workgroups than threads", async () => {
    const logits = Array.from({ length: 262_209 }, (_, token) => noise(0, token)).with(-1, 2);
    expect(await (await samplerFor(logits.length))(logits, {})).toEqual([262_208]);
  });

  test.for([
    { repetitionPenalty: 1.3 },
    { frequencyPenalty: 0.37 },
    { presencePenalty: 1.9 },
    { repetitionPenalty: 1.1, frequencyPenalty: 0.21, presencePenalty: -0.4 },
  ])("applies %j to the right tokens", async (penalties) => {
    const { repetitionPenalty, frequencyPenalty, presencePenalty } = { ...GREEDY, ...penalties };
    const prompt = [0, 2, 2, 5].map(tokenOfRank);
    // Logits of both signs, since the repetition penalty divides one and multiplies the other.
    for (const logits of [ZIPF, ZIPF.map((logit) => Math.fround(logit - 16))]) {
      const expected = [];
      while (expected.length < 40) {
        const scores = logits.map((logit, token) => {
          const uses = expected.filter((earlier) => earlier === token).length;
          const factor = uses > 0 || prompt.includes(token) ? repetitionPenalty : 1;
          const repeated = logit < 0 ? logit * factor : logit / factor;
          return repeated - uses * frequencyPenalty - (uses > 0 ? presencePenalty : 0);
        });
        expected.push(scores.indexOf(Math.max(...scores)));
      }
      expect(await draw(logits, penalties, { count: 40, prompt })).toEqual(expected);
    }
  });

  test("keeps nothing of the request before", async () => {
    const [best, rare] = [tokenOfRank(0), tokenOfRank(70)];
    const earlier = { logitBias: new Map([[rare, 100]]), repetitionPenalty: 2, temperature: 1, topK: 2 };
    expect(await draw(ZIPF, earlier, { prompt: [best] })).toEqual([rare]);
    expect(await draw(ZIPF, {}, { count: 2 })).toEqual([best, best]);
    expect(await draw(ZIPF, { logitBias: new Map([[1, 0.1]]), repetitionPenalty: 2 })).toEqual([best]);
  });
});

test.for([NaN, Infinity, -Infinity])(
  "a logit of %d gives no token, and harms no later request",
  async (logit) => {
    for (const sampling of [{}, { temperature: 0.7, topK: 1, topP: 0.5 }]) {
      const [token] = await draw(ZIPF.with(1500, logit), sampling);
      expect(token).toBeGreaterThanOrEqual(VOCABULARY);
      expect(await draw(ZIPF, sampling)).toEqual([tokenOfRank(0)]);
    }
  },
);

describe("a mask", () => {
  function allowing(tokens) {
    const mask = new Uint32Array(Math.ceil((Math.max(0, ...tokens) + 1) / 32));
    for (const token of tokens) mask[token >> 5] |= 1 << (token % 32);
    return { allowed: () => mask };
  }

  test("comes before top-k and top-p, which then choose among what it allows", async () => {
    const allowed = [100, 200, 300, 400, 500].map(tokenOfRank);
    const options = { count: 128, constraint: allowing(allowed) };
    // Their chances are 57%, 20%, 11%, 7% and 5%.
    for (const filter of [{ topK: 3 }, { topP: 0.8 }]) {
      const tokens = await draw(ZIPF, { temperature: 1, ...filter }, options);
      expect(distinct(tokens)).toEqual(distinct(allowed.slice(0, 3)));
    }
  });

  test.for([0, 31, 32, VOCABULARY - 1])("leaves token %d alone, against any bias", async (token) => {
    const logitBias = new Map([
      [token, -100],
      [77, 100],
    ]);
    for (const temperature of [0, 1e-5, 2]) {
      expect(await draw(ZIPF, { logitBias, temperature }, { constraint: allowing([token]) })).toEqual([
        token,
      ]);
    }
  });

  test("of undefined allows all, an empty one is an error, and none outlives its request", async () => {
    await draw(ZIPF, {}, { constraint: allowing([5]) });
    expect(await draw(ZIPF, {})).toEqual([tokenOfRank(0)]);
    expect(await draw(ZIPF, {}, { constraint: { allowed: () => undefined } })).toEqual([tokenOfRank(0)]);
    await expect(draw(ZIPF, {}, { constraint: allowing([]) })).rejects.toMatchObject({
      code: "invalid-request",
    });
  });
});

test.for([
  ["scattered", ZIPF, 20],
  ["scattered", ZIPF, 0],
  [
    "tied, and owned by one thread",
    ZIPF.map((_, token) => (token % 256 === 7 ? 60 + (token % 3) : -token / 100)),
    20,
  ],
])("logprobs are those of the raw logits, whose best are %s", async ([, logits, topLogprobs]) => {
  const logprobs = [];
  const sampling = { temperature: 2, presencePenalty: 2, logitBias: new Map([[9, 12]]) };
  const onPicks = (picks) => logprobs.push(...picks.logprobs);
  const tokens = await draw(logits, sampling, { count: PICKED_SLOTS + 2, topLogprobs, onPicks });
  expect(distinct(tokens).length).toBeGreaterThan(5);

  const exact = softmax(logits).map((chance) => expect.closeTo(Math.log(chance), 4));
  const ranked = [...logits.keys()].sort((a, b) => logits[b] - logits[a]).slice(0, topLogprobs);
  const top = ranked.map((token) => ({ token, logprob: exact[token] }));
  expect(logprobs).toEqual(tokens.map((token) => ({ logprob: exact[token], top })));
});
