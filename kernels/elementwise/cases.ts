import { type Case, chunks, everySize } from "../testing/case.ts";

/** Wider than a workgroup, and not whole vectors. */
const WIDTH = 263;

export const cases: Case[] = [
  {
    name: "every formula, near zero and far out",
    build({ g, input }) {
      const [x, y] = [input(WIDTH, everySize), input(WIDTH, everySize)];
      // Near zero, tanh is only accurate in absolute terms.
      const logits = input(WIDTH, (random, position) => random * [30, 3e3, 3e8][position % 3]);
      return [
        g.add(x, y),
        g.multiply(x, y),
        g.scale(x, -0.22),
        g.activate(x, "silu"),
        g.activate(x, "geluTanh"),
        g.softCap(logits, 30),
      ];
    },
    steps: chunks(10, 3),
    launches: /^add.*\nmultiply.*\nscale.*\nactivate.*\nactivate.*\nsoftCap/,
  },
];
