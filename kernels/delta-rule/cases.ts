import { type Builder, type Case, chunks, singleTokens } from "../testing/case.ts";

function deltaRule({ heads, keyHeads, keySize, valueSize, gated }) {
  return ({ g, input, weight }: Builder) => {
    const keyWidth = keyHeads * keySize;
    const joined = input(2 * keyWidth + heads * valueSize);
    const result = g.deltaRule({
      query: g.slice(joined, 0, keyWidth),
      key: g.slice(joined, keyWidth, keyWidth),
      value: g.slice(joined, 2 * keyWidth, heads * valueSize),
      // From a state that hardly fades to one that is wiped.
      decay: input(heads, (random, position) => random + (position % 11 ? -6 : 3)),
      strength: input(heads),
      logRate: weight([heads]),
      decayBias: weight([heads]),
      keySize,
    });
    if (!gated) return result;
    const normed = g.rmsNorm(result, { gain: weight([valueSize]), epsilon: 1e-6 });
    return g.multiply(normed, g.activate(input(result.width), "silu"));
  };
}

const QWEN = { heads: 16, keyHeads: 16, keySize: 128, valueSize: 128, gated: true };

export const cases: Case[] = [
  {
    name: "prefill: shared key heads, chunks that end inside tiles, then afresh",
    build: deltaRule({ heads: 6, keyHeads: 2, keySize: 32, valueSize: 48, gated: true }),
    steps: [...chunks(21, 1, 8, 3), ...chunks(4)],
    launches: /^delta-rule 6\/2 x 32 x 48\nrms-norm 48 \+gate$/,
  },
  {
    name: "decode: with no norm, and fewer threads than vectors in a key",
    build: deltaRule({ heads: 2, keyHeads: 2, keySize: 80, valueSize: 16 }),
    steps: singleTokens(14),
    launches: /^delta-rule 2\/2 x 80 x 16$/,
  },
  ...[1, 2048].map((tokens) => ({
    name: `Qwen3.5-0.8B, ${tokens === 1 ? "decode" : "prefill"}`,
    build: deltaRule(QWEN),
    steps: chunks(tokens),
    benchmarkOnly: true,
  })),
];
