import { ropeFor } from "../rotate/cases.ts";
import { type Builder, type Case, chunks, singleTokens } from "../testing/case.ts";

function attention({ queryHeads, keyHeads, headSize, norm, rope, ...options }) {
  return ({ g, input, weight }: Builder) => {
    const turns = ropeFor(headSize);
    const heads = (count) => {
      const raw = input(
        count * headSize,
        norm ? (random, position) => random * 10 ** (position % 7) : undefined,
      );
      const normed = norm ? g.rmsNorm(raw, { gain: weight([headSize]), epsilon: 1e-6 }) : raw;
      return rope ? g.rotate(normed, turns) : normed;
    };
    const [query, key, value] = [heads(queryHeads), heads(keyHeads), input(keyHeads * headSize)];
    return g.attention({ query, key, value, headSize, ...options });
  };
}

const QWEN = { queryHeads: 4, keyHeads: 2, headSize: 128, norm: true, rope: true };
/** An odd group and an odd head, with scores that reach the cap, and a window shorter than a tile of keys. */
const CAPPED = { queryHeads: 6, keyHeads: 2, headSize: 48, rope: true, window: 21, scale: 0.5, softCap: 3 };
/** Scores in the tens: one key often takes nearly all the weight, and the running peak keeps moving. */
const WIDE = { queryHeads: 2, keyHeads: 1, headSize: 256, window: 70, scale: 0.25 };

const PUBLISHED = {
  "Qwen3-0.6B": { queryHeads: 16, keyHeads: 8, headSize: 128, norm: true, rope: true },
  "Llama 3.2 1B": { queryHeads: 32, keyHeads: 8, headSize: 64, rope: true },
  "Gemma 3 1B": { queryHeads: 4, keyHeads: 1, headSize: 256, norm: true, rope: true, window: 512 },
};

export const cases: Case[] = [
  {
    name: "decode: head norms and RoPE, more tiles than splits, and splits that the merge shares unevenly",
    build: attention(QWEN),
    tiles: { "attention-decode": { rows: 4, splits: 9 } },
    steps: singleTokens(170),
    launches: /attention-decode 4\/2 x 128 \+store \+norm \+rope\n/,
  },
  {
    name: "decode: soft cap, round the ring",
    build: attention(CAPPED),
    steps: singleTokens(90),
    launches: /attention-decode 6\/2 x 48 window 21 \+store \+rope\n/,
  },
  {
    name: "decode: the widest head, round the ring",
    build: attention(WIDE),
    steps: singleTokens(135),
    launches: /attention-decode 2\/1 x 256 window 70 \+store\n/,
  },
  {
    name: "prefill: head norms and RoPE, more workgroup memory, chunks that end inside tiles",
    build: attention({ ...QWEN, headSize: 32 }),
    tiers: ["subgroups"],
    steps: chunks(70, 1, 57, 9),
    launches: /store-heads 4\/2 x 32 \+norm \+rope\nflash/,
  },
  {
    name: "prefill: soft cap, with chunks as long as the ring allows",
    build: attention(CAPPED),
    tiers: ["portable", "subgroup-matrix"],
    steps: chunks(107, 107, 3, 107),
    launches: /\nflash-\w+ 6\/2 x 48 window 21$/,
  },
  {
    name: "prefill: the widest head, round the ring",
    build: attention(WIDE),
    steps: chunks(58, 58, 33, 58),
    launches: /\nflash-\w+ 2\/1 x 256 window 70$/,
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
