import { type Case, chunks, everySize } from "../testing/case.ts";

export const cases: Case[] = [
  {
    name: "a row of several passes, with a stored gain less one, a scale, a residual and a factor",
    build({ g, input, weight }) {
      const norm = { gain: { ...weight([1160], { type: "F16" }), addend: 1 }, epsilon: 1e-6 };
      return g.multiply(
        g.add(input(1160), g.scale(g.rmsNorm(input(1160, everySize), norm), 0.5)),
        weight([1]),
      );
    },
    tiers: ["portable", "subgroups"],
    steps: chunks(6, 2),
    launches: /^rms-norm 1160 \+residual \+factor$/,
  },
  {
    name: "each head by itself",
    build: ({ g, input, weight }) =>
      g.rmsNorm(input(3 * 48, everySize), { gain: weight([48], { type: "F32" }), epsilon: 1e-5 }),
    steps: chunks(6, 2),
    launches: /^rms-norm 48$/,
  },
  {
    name: "Gemma 3 1B, after a block",
    build: ({ g, input, weight }) =>
      g.add(input(1152), g.rmsNorm(input(1152), { gain: weight([1152]), epsilon: 1e-6 })),
    steps: chunks(1),
    benchmarkOnly: true,
  },
];
