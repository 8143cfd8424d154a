import { type Case, chunks } from "../testing/case.ts";

export const cases: Case[] = [
  {
    name: "a scaled table in two parts, wider than a workgroup",
    build: ({ g, weight }) => g.scale(g.embed(weight([27, 520])), 12.5),
    capabilities: { maxBindingBytes: 16 * 520 * 2 },
    tokenAt: (position) => (26 + 5 * position) % 27,
    steps: chunks(27, 3),
    launches: /^embed bf16\nembed bf16$/,
  },
  {
    name: "positions, added to what came before",
    build: ({ g, input, weight }) => g.add(input(24), g.embedPositions(weight([9, 24]))),
    steps: chunks(6, 3),
    launches: /^embed bf16 \+residual$/,
  },
];
