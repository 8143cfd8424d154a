/** Where fusion must hold back. What it joins is in the programs on file, and in the kernels' cases. */
import { expect, test } from "vitest";
import { RandomCheckpoint } from "../../kernels/testing/checkpoint.ts";
import { Graph } from "../graph/index.ts";
import { DECODE_RULES, fuse } from "./fuse.ts";

const CASES = {
  "a result that something else reads too"({ g, x, linear }) {
    const y = linear(x);
    return [g.add(x, y), g.scale(y, 2)];
  },
  "a result that the caller wants"({ g, x, linear }) {
    const y = linear(x);
    return [y, g.scale(y, 2)];
  },
  "a tensor added to itself"({ g, x, linear }) {
    const y = linear(x);
    return [g.add(y, y)];
  },
  "linears of different inputs": ({ g, x, linear }) => [linear(x), linear(g.softCap(x, 1))],
  "linears whose rows are not whole blocks": ({ x, linear }) => [linear(x, 12), linear(x, 12)],
  "an exact weight with one that may be quantised": ({ g, x, weight, linear }) => [
    linear(x),
    g.linear(x, { ...weight([16, 16]), exact: true }),
  ],
  "a norm of each head with the linear after it": ({ g, x, weight, linear }) => [
    linear(g.rmsNorm(x, { gain: weight([8]), epsilon: 1e-6 })),
  ],
};

test.for(Object.keys(CASES))("does not fuse %s", (name) => {
  const g = new Graph();
  const { weight } = new RandomCheckpoint();
  const linear = (input, rows = 16) => g.linear(input, weight([rows, 16]));
  const results = CASES[name]({ g, x: g.embed(weight([4, 16])), weight, linear });
  expect(fuse(g.operations, results, DECODE_RULES)).toEqual(g.operations);
});
