import { expect, test } from "vitest";
import { Graph, Scope } from "./index.ts";

const root = new Scope(
  new Map([
    ["mlp.weight", { dtype: "BF16", shape: [16, 12] }],
    ["packed.weight", { dtype: "U8", shape: [16, 8] }],
  ]),
);
const tensor = (width) => ({ id: 0, width, rowsPerToken: 1 });
const attend = (g, headSize, queryHeads, keyHeads) => {
  const key = tensor(keyHeads * headSize);
  return g.attention({ query: tensor(queryHeads * headSize), key, value: key, headSize });
};

test.for([
  ["missing-tensor", /"mlp.bias"/, () => root.at("mlp").bias(16)],
  ["invalid-tensor", /"packed.weight" is U8/, () => root.at("packed").weight(16, 8)],
  ["invalid-tensor", /\[16, 12\].*\[12, 16\]/, () => root.at("mlp").weight(12, 16)],
  [
    "unsupported-config",
    /"mlp.weight" has 12 inputs/,
    (g) => g.linear(tensor(12), root.at("mlp").weight(16, 12)),
  ],
  ["unsupported-config", /head size is 40/, (g) => attend(g, 40, 1, 1)],
  ["unsupported-config", /head size is 528/, (g) => attend(g, 528, 1, 1)],
  ["unsupported-config", /3 query heads.*2 key heads/, (g) => attend(g, 64, 3, 2)],
  ["unsupported-config", /2000 experts/, (g) => g.route(tensor(2000), { count: 2 })],
  ["unsupported-config", /5 of 4 experts/, (g) => g.route(tensor(4), { count: 5 })],
  [
    "invalid-graph",
    /distance bias needs bidirectional/,
    (g) =>
      g.attention({
        query: tensor(16),
        key: tensor(16),
        value: tensor(16),
        headSize: 16,
        distanceBias: { rows: 3 },
      }),
  ],
])("what no kernel could run is refused as %s: %s", ([code, message, build]) => {
  expect(() => build(new Graph())).toThrow(
    expect.objectContaining({ code, message: expect.stringMatching(message) }),
  );
});

test("attentions share a cache only if they cut the same keys into the same heads", () => {
  const g = new Graph();
  const x = g.input(64);
  for (const headSize of [16, 32, 16]) g.attention({ query: x, key: x, value: x, headSize });
  const caches = g.operations.filter(({ kind }) => kind === "attention").map(({ cache }) => cache);
  expect(caches.map(({ headSize }) => headSize)).toEqual([16, 32, 16]);
  expect(caches[2]).toBe(caches[0]);
});
