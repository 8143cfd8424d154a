import { ropeFor } from "../rotate/cases.ts";
import { type Case, chunks } from "../testing/case.ts";

export const cases: Case[] = [
  {
    name: "in halves from an offset, and in turn, for packed sequences",
    build: ({ g }) => [
      g.sinusoids({ ...ropeFor(134), offset: 2 }, { interleaved: false }),
      g.sinusoids(ropeFor(134), { interleaved: true }),
    ],
    sequences: [3, 6],
    steps: chunks(9),
    launches: /^sinusoids 134\nsinusoids 134$/,
  },
];
