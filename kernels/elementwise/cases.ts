import { type Case, chunks, everySize } from "../testing/case.ts";

/** Wider than a workgroup, and not whole vectors. */
const WIDTH = 527;

const ordinary = (random, position) => random * [1, 8, 60][position % 3];

export const cases: Case[] = [
  {
    name: "every activation, near zero and far out",
    build({ g, input }) {
      const x = input(WIDTH, everySize);
      // Near zero, tanh is only accurate in absolute terms.
      const logits = input(WIDTH, (random, position) => random * [30, 3e3, 3e8][position % 3]);
      return [
        ...["silu", "gelu", "geluTanh", "relu", "sigmoid"].map((name) => g.activate(x, name)),
        g.softCap(logits, 30),
        g.clampedGlu(input(WIDTH, ordinary), x, { limit: 7, sharpness: 1.702 }),
      ];
    },
    steps: chunks(10, 3),
    launches: /^silu.*\ngelu .*\ngeluTanh.*\nrelu.*\nsigmoid.*\nsoftCap.*\nclampedGlu/,
  },
  {
    name: "a chain of tensors, weights and numbers on either side, broadcast, from a slice off the grid",
    build({ g, input, weight }) {
      const x = g.slice(input(WIDTH + 5, ordinary), 3, WIDTH);
      const gate = g.activate(g.slice(input(40), 8, 17), "tanh");
      const sum = g.subtract(weight([WIDTH]), g.add(g.multiply(x, gate), input(1)));
      return g.clamp(g.subtract(2, g.divide(sum, weight([1]))), { min: -3.4e38, max: 9 });
    },
    steps: chunks(10, 3),
    launches: /^(\w+ ){9}527$/,
  },
  {
    name: "powers of negative bases and of zero, and division by the largest floats",
    build({ g, input }) {
      const base = input(WIDTH, (random, _, column) => (column % 7 ? 2 * random : 0));
      const exponent = input(WIDTH, (_, __, column) => (column % 7 ? (column % 5) - 1 : column % 3));
      const huge = () => input(WIDTH, (random) => Math.sign(random) * (2e38 + 1e37 * random));
      return [g.power(base, exponent), g.divide(huge(), huge())];
    },
    steps: chunks(4),
    launches: /^power.*\ndivide/,
  },
  {
    name: "more inputs than one kernel may bind",
    build: ({ g, input }) => Array.from({ length: 9 }, () => input(6)).reduce((sum, x) => g.add(sum, x)),
    steps: chunks(2),
    launches: /^(add ){6}6\nadd add 6$/,
  },
];
