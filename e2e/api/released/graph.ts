/** A graph on plain tensors, with the operations that architectures.ts does not use. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { type Activation, compileGraph } from "shaderlm/graph";
import { failsWith, near } from "./assertions.ts";

const ACTIVATIONS: [Activation, (x: number) => number][] = [
  ["relu", (x) => Math.max(x, 0)],
  ["geluTanh", (x) => 0.5 * x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)))],
  ["tanh", Math.tanh],
  ["sigmoid", (x) => 1 / (1 + Math.exp(-x))],
];

export async function useGraph(): Promise<void> {
  await test("compileGraph", async (context) => {
    const vector = (value: number) => ({ shape: [16], data: Array<number>(16).fill(value) });
    const graph = await compileGraph(
      {
        inputs: { x: [2, 16] },
        weights: { mean: vector(1), variance: vector(3), gain: vector(4), bias: vector(0.5) },
        build(g, { x }, weights) {
          // One chain is one kernel to compile.
          const normed = g.batchNorm(g.dropout(x, { rate: 0.5 }), { ...weights, epsilon: 1 });
          const mixed = g.subtract(g.divide(g.power(normed, 2), weights.gain), 0.25);
          return {
            chain: ACTIVATIONS.reduce((result, [name]) => g.activate(result, name), mixed),
            dropped: g.dropout(x, { rate: 0.5, enabled: true, seed: 7 }),
            shares: g.softmax(g.slice(x, 1, 2)),
            waves: g.sinusoids([1, 0.5], { offset: 2, interleaved: true }),
          };
        },
      },
      { kernels: "portable" },
    );
    context.after(() => graph.dispose());
    const x = Array.from({ length: 32 }, (_, index) => (index + 1) / 16);
    const { chain, dropped, shares, waves } = await graph.run({ x });

    assert.ok(chain.data instanceof Float32Array);
    assert.deepEqual(
      [chain.shape, shares.shape],
      [
        [2, 16],
        [2, 2],
      ],
    );
    const mixed = x.map((value) => (((value - 1) / 2) * 4 + 0.5) ** 2 / 4 - 0.25);
    near(
      chain.data,
      ACTIVATIONS.reduce((values, [, activate]) => values.map(activate), mixed),
    );
    assert.deepEqual(
      new Set(x.map((value, index) => Math.round((dropped.data[index] ?? 0) / value))),
      new Set([0, 2]),
    );
    const share = 1 / (1 + Math.exp(1 / 16));
    near(shares.data, [share, 1 - share, share, 1 - share]);
    near(
      waves.data,
      [2, 1, 3, 1.5].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]),
    );

    await failsWith("invalid-request", graph.run({ x: [1] }));
    await graph.dispose();
    await failsWith("disposed", graph.run({ x }));
  });

  await test("compileGraph refuses a mistake", () =>
    failsWith(
      "invalid-graph",
      compileGraph(
        { inputs: { x: [4] }, build: (g, { x }) => ({ y: g.slice(x, 2, 4) }) },
        { kernels: "auto" },
      ),
    ));
}
