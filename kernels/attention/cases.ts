import { filled } from "../../src/graph/index.ts";
import { ropeFor } from "../rotate/cases.ts";
import { type Builder, type Case, chunks, singleTokens } from "../testing/case.ts";

/** `norm` is "heads", "projections" or "allHeads". `rope` is how much of a head turns, and `reach` that of a distance bias. */
function attention({ queryHeads, keyHeads, headSize, norm, rope, sinks, reach, shared, ...options }) {
  return ({ g, input, weight }: Builder) => {
    const turns = rope && ropeFor(rope);
    const normed = (count, gain = weight([(norm === "projections" ? count : 1) * headSize])) =>
      g.rmsNorm(
        input(count * headSize, (random, position) => random * 10 ** (position % 7)),
        { gain, epsilon: 1e-6 },
      );
    const heads = (count) => {
      const unturned = norm ? normed(count) : input(count * headSize);
      return turns ? g.rotate(unturned, turns, headSize) : unturned;
    };
    const [query, key] = [heads(queryHeads), heads(keyHeads)];
    const value = norm === "allHeads" ? normed(keyHeads, filled(headSize, 1)) : input(keyHeads * headSize);
    const distanceBias = reach && weight([(2 * reach + 1) * queryHeads]);
    const common = { key, value, headSize, sinks: sinks && weight([queryHeads]), distanceBias, ...options };
    const first = g.attention({ query, ...common });
    return shared ? [first, g.attention({ query: heads(queryHeads), ...common })] : first;
  };
}

const QWEN = { queryHeads: 4, keyHeads: 2, headSize: 128, norm: "heads", rope: 128 };
/** An odd group and an odd head, a window shorter than a tile of keys, and all that can happen to a score. */
const CAPPED = {
  queryHeads: 6,
  keyHeads: 2,
  headSize: 48,
  norm: "projections",
  rope: 32,
  window: 21,
  scale: 0.5,
  softCap: 3,
  sinks: true,
  positionScale: { beta: 0.3, period: 25 },
};
/** Scores in the tens: one key often takes nearly all the weight, and the running peak keeps moving. */
const WIDE = { queryHeads: 2, keyHeads: 1, headSize: 512, norm: "allHeads", window: 70, scale: 0.2 };

const PUBLISHED = {
  "Qwen3-0.6B": { queryHeads: 16, keyHeads: 8, headSize: 128, norm: "heads", rope: 128 },
  "Llama 3.2 1B": { queryHeads: 32, keyHeads: 8, headSize: 64, rope: 64 },
  "Gemma 3 1B": { queryHeads: 4, keyHeads: 1, headSize: 256, norm: "heads", rope: 256, window: 512 },
  "Gemma 4 E2B": { queryHeads: 8, keyHeads: 1, headSize: 512, norm: "allHeads", rope: 512 },
};

export const cases: Case[] = [
  {
    name: "decode: head norms and RoPE, more tiles than splits, and splits that the merge shares unevenly",
    build: attention(QWEN),
    tiles: { decodeAttentionTile: { rows: 4, rowKeys: 4, splits: 9, batchSplits: 3 } },
    steps: singleTokens(170),
    launches: /attention-decode 4\/2 x 128 \+store \+norm \+rope$/,
  },
  {
    name: "decode: the rows of a draft, and from 30 keys on three heads that share them, in a ragged last pass",
    build: attention({ ...CAPPED, window: 50, headSize: 32 }),
    tiles: { decodeAttentionTile: { rows: 16, rowKeys: 2, heads: 3, sharedFromKeys: 30, splits: 6 } },
    decoding: true,
    steps: chunks(...Array(20).fill(4)),
    launches: /store-heads 6\/2 x 32 .*\nattention-decode 6\/2 x 32 window 50\n.* window 50 by 3$/,
  },
  {
    name: "decode: soft cap, with pages that the window reuses",
    build: attention(CAPPED),
    steps: singleTokens(90),
    launches: /attention-decode 6\/2 x 48 window 21 \+store \+norm \+rope$/,
  },
  {
    name: "decode: the widest head, in reused pages that a second layer shares",
    slowIn: ["portable"],
    build: attention({ ...WIDE, shared: true }),
    steps: singleTokens(135),
    launches:
      /attention-decode 2\/1 x 512 window 70 \+store \+norm\nattention-decode 2\/1 x 512 window 70 \+norm$/,
  },
  {
    name: "prefill: head norms and RoPE, more workgroup memory, chunks that end inside tiles",
    slowIn: ["subgroups"],
    build: attention({ ...QWEN, headSize: 32, rope: 32 }),
    tiers: ["subgroups"],
    steps: chunks(70, 1, 57, 9),
    launches: /store-heads 4\/2 x 32 \+norm \+rope\nflash/,
  },
  {
    name: "prefill: soft cap, with chunks as long as the window's pages allow",
    slowIn: ["subgroup-matrix"],
    build: attention(CAPPED),
    tiers: ["portable", "subgroup-matrix"],
    steps: chunks(107, 107, 3, 107),
    launches: /\nflash-\w+ 6\/2 x 48 window 21$/,
  },
  {
    name: "prefill: the widest head, with pages that the window reuses",
    slowIn: ["portable"],
    build: attention(WIDE),
    steps: chunks(58, 58, 33, 58),
    launches: /\nflash-\w+ 2\/1 x 512 window 70$/,
  },
  {
    name: "prefill: split over the keys, with more tiles than splits and with fewer, a window and sinks",
    build: attention({ queryHeads: 2, keyHeads: 1, headSize: 16, window: 290, sinks: true }),
    capabilities: { busyWorkgroups: 32 },
    steps: chunks(3, 100, 100, 100, 50),
    launches: /\nflash-float 2\/1 x 16 window 290\nattention-merge/,
  },
  {
    name: "prefill: scores so spread that later keys often pass a row's peak by far",
    build: attention({ queryHeads: 2, keyHeads: 1, headSize: 16, scale: 0.9 }),
    tiers: ["subgroup-matrix"],
    steps: chunks(100),
    launches: /\nflash-matrix 2\/1 x 16$/,
  },
  {
    name: "prefill in f16: soft cap, with chunks as long as the window's pages allow",
    build: attention({ ...CAPPED, queryHeads: 3, keyHeads: 1, headSize: 64 }),
    quantization: "q4",
    tiers: ["int8"],
    anyTiles: true,
    steps: chunks(107, 107, 3, 107),
    launches: /\nflash-half 3\/1 x 64 window 21$/,
  },
  {
    name: "prefill in f16: split over the keys, with a head of two runs",
    slowIn: ["int8"],
    build: attention({ ...QWEN, queryHeads: 2, keyHeads: 1 }),
    quantization: "q4",
    capabilities: { busyWorkgroups: 32 },
    tiers: ["int8"],
    steps: chunks(3, 100, 70),
    launches: /\nflash-half 2\/1 x 128\nattention-merge/,
  },
  {
    name: "prefill in f16: dot products and sums of values that are past f16's range",
    build({ g, input }) {
      const large = (mean, spread) => input(64, (random) => mean + spread * random);
      const [query, key, value] = [large(60, 1), large(60, 1), large(50_000, 2000)];
      return g.attention({ query, key, value, headSize: 64, scale: 1e-5 });
    },
    quantization: "q4",
    tiers: ["int8"],
    anyTiles: true,
    steps: chunks(70),
    launches: /\nflash-half 1\/1 x 64$/,
  },
  {
    name: "prefill: unquantised weights keep attention in float32",
    slowIn: ["int8"],
    build: attention({ queryHeads: 1, keyHeads: 1, headSize: 64 }),
    tiers: ["int8"],
    anyTiles: true,
    steps: chunks(40),
    launches: /\nflash-float 1\/1 x 64$/,
  },
  ...[singleTokens(20), chunks(70, 9)].map((steps) => ({
    name: `${steps[0].tokens > 1 ? "prefill" : "decode"}: an 8-bit cache`,
    slowIn: ["subgroup-matrix"],
    build: attention({ queryHeads: 4, keyHeads: 2, headSize: 16 }),
    kvQuantization: "q8",
    tiers: steps[0].tokens > 1 ? ["portable", "subgroup-matrix"] : ["portable"],
    steps,
    launches: /4\/2 x 16 q8/,
  })),
  {
    name: "packed: causal, with each sequence turned from position zero",
    slowIn: ["portable"],
    build: attention({ queryHeads: 2, keyHeads: 1, headSize: 16, rope: 16 }),
    sequences: [5, 1, 70, 30],
    steps: chunks(106),
    launches: /store-heads 2\/1 x 16 \+rope\nflash/,
  },
  {
    name: "packed: bidirectional, with sequences that straddle tiles",
    slowIn: ["portable", "subgroup-matrix"],
    build: attention({ queryHeads: 2, keyHeads: 2, headSize: 16, bidirectional: true }),
    tiers: ["portable", "subgroup-matrix"],
    sequences: [5, 1, 130, 30],
    steps: chunks(166),
    launches: /\nflash-\w+ 2\/2 x 16$/,
  },
  {
    name: "packed: a window in both directions, and a distance bias that ends inside it",
    build: attention({ queryHeads: 2, keyHeads: 1, headSize: 16, bidirectional: true, window: 40, reach: 9 }),
    tiers: ["portable", "subgroup-matrix"],
    sequences: [5, 1, 130, 30],
    steps: chunks(166),
    launches: /\nflash-\w+ 2\/1 x 16 window 40$/,
  },
  ...Object.entries(PUBLISHED).flatMap(([model, shape]) =>
    [
      ["decode at 512", { position: 512, tokens: 1 }],
      ["decode at 4,000", { position: 4000, tokens: 1 }],
      ["prefill", { position: 0, tokens: 2048 }],
    ].map(([name, step]) => ({
      name: `${model}, ${name}`,
      build: attention(shape),
      steps: [step],
      benchmarkOnly: true,
    })),
  ),
];
