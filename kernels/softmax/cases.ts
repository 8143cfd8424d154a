import { type Case, chunks } from "../testing/case.ts";

export const cases: Case[] = [
  {
    name: "a ragged row of several passes, with masked, huge and negative scores",
    build: ({ g, input }) =>
      g.softmax(
        input(1163, (random, position, column) =>
          column % 9 === 0 ? -Infinity : [random, 1e4 * random, random - 300][position % 3],
        ),
      ),
    steps: chunks(6, 2),
    launches: /^softmax 1163$/,
  },
];
