import type { Rope } from "../../src/graph/index.ts";
import type { Case } from "../testing/case.ts";

export function ropeFor(headSize: number, magnitude = 1): Rope {
  const frequency = (_, index) => Math.fround(10_000 ** ((-2 * index) / headSize));
  return { frequencies: Array.from({ length: headSize / 2 }, frequency), magnitude };
}

export const cases: Case[] = [
  {
    name: "part of each head, with heads that straddle workgroups, at early and late positions",
    build: ({ g, input }) => g.rotate(input(11 * 48), ropeFor(32, 1.2), 48),
    steps: [
      { position: 0, tokens: 5 },
      { position: 32_765, tokens: 3 },
    ],
    launches: /^rotate 528$/,
  },
];
