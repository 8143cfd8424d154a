/** The graphs whose results e2e/reference/graph.py takes from PyTorch, written with the public entry. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compileGraph } from "shaderlm/graph";
import { expect, onTestFinished } from "vitest";

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

export async function compileForTest(definition) {
  const graph = await compileGraph(definition, { kernels: "portable" });
  onTestFinished(() => graph.dispose());
  return graph;
}

/** The tensors that e2e/reference/graph.py wrote under a prefix. */
function stored(prefix) {
  const file = readFileSync(join(import.meta.dirname, "fixtures", "operations.safetensors"));
  const start = 8 + file.readUInt32LE(0);
  const entries = Object.entries(JSON.parse(file.toString("utf8", 8, start)));
  return Object.fromEntries(
    entries
      .filter(([name]) => name.startsWith(prefix))
      .map(([name, { shape, data_offsets }]) => {
        const bytes = Uint8Array.from(file.subarray(...data_offsets.map((offset) => start + offset)));
        return [name.slice(prefix.length), { shape, data: new Float32Array(bytes.buffer) }];
      }),
  );
}

const forEachActivation = (make) =>
  Object.fromEntries(
    ["relu", "gelu", "geluTanh", "silu", "sigmoid", "tanh"].map((name) => [name, make(name)]),
  );
const frequencies = Array.from({ length: 8 }, (_, index) => 0.5 ** index);

const GRAPHS = {
  arithmetic: (g, { a, b, column, base, exponent }, { row }) => ({
    add: g.add(a, b),
    subtract: g.subtract(column, a),
    multiply: g.multiply(a, row),
    divide: g.divide(g.multiply(a, 1e37), g.multiply(b, 1e38)),
    power: g.power(base, exponent),
    chain: g.power(2, g.multiply(g.subtract(g.divide(1, g.add(g.multiply(a, a), 1)), column), b)),
  }),
  activations: (g, { x }) => forEachActivation((name) => g.activate(x, name)),
  norms: (g, { x }, { gain, bias, mean, variance }) => ({
    softmax: g.softmax(x),
    layerNorm: g.layerNorm(x, { gain, bias, epsilon: 0.03 }),
    batchNorm: g.batchNorm(x, { mean, variance, gain, bias, epsilon: 0.03 }),
    rmsNorm: g.rmsNorm(g.slice(x, 1, 12), { epsilon: 0.03 }),
  }),
  linear: (g, { x }, { weight, bias }) =>
    forEachActivation((name) => g.activate(g.linear(x, weight, { bias }), name)),
  positions: (g, { x }, { table }) => ({
    sinusoids: g.sinusoids(frequencies, { offset: 2 }),
    interleaved: g.sinusoids(frequencies, { interleaved: true }),
    learned: g.add(x, g.embedPositions(table, { offset: 2 })),
    rotated: g.rotate(x, { headSize: 16, frequencies }),
  }),
  attention: (g, heads) => ({
    causal: g.attention({ ...heads, headSize: 16 }),
    bidirectional: g.attention({ ...heads, headSize: 16, bidirectional: true }),
  }),
};

/** Compiles the named outputs of a graph, or all. Where PyTorch's value is not finite, ours may be anything. */
export async function expectAsInPyTorch(name, only) {
  const [inputs, weights, all] = ["inputs", "weights", "outputs"].map((part) => stored(`${name}/${part}/`));
  const pick = (named) => Object.fromEntries((only ?? Object.keys(all)).map((key) => [key, named[key]]));
  const expected = pick(all);
  const shapesOf = (tensors) => mapValues(tensors, ({ shape }) => shape);
  const build = (...given) => pick(GRAPHS[name](...given));
  const graph = await compileForTest({ inputs: shapesOf(inputs), weights, build });
  const outputs = await graph.run(mapValues(inputs, ({ data }) => data));
  expect(shapesOf(outputs)).toEqual(shapesOf(expected));
  // Attention holds its keys and values as f16.
  const tolerance = name === "attention" ? 3e-3 : 2e-5;
  for (const [output, { data }] of Object.entries(expected)) {
    const isWrong = (wanted, index) =>
      Number.isFinite(wanted) &&
      !(Math.abs(outputs[output].data[index] - wanted) <= tolerance * Math.max(1, Math.abs(wanted)));
    expect(data.findIndex(isWrong), `the first wrong value of ${output}`).toBe(-1);
  }
}
