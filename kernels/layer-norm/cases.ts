import { type Case, chunks } from "../testing/case.ts";

export const cases: Case[] = [
  {
    name: "a ragged row of several passes, with a mean well above its spread",
    build: ({ g, input, weight }) =>
      g.layerNorm(
        input(1163, (random, position) => (random + 10) * [1, 3e5, 1e-3][position % 3]),
        { gain: weight([1163]), bias: weight([1163]), epsilon: 1e-5 },
      ),
    tiers: ["portable", "subgroups"],
    steps: chunks(6, 2),
    launches: /^layer-norm 1163$/,
  },
];
