import { sliceRows } from "../../src/graph/index.ts";
import { type Builder, type Case, chunks, singleTokens } from "../testing/case.ts";

/** Every token takes expert 3, which fills several tiles, and none takes expert 1. */
const lopsided = (random, _, expert) => (expert === 3 ? 2 + random / 8 : expert === 1 ? -9 : random);

/** A whole block, with gate above up in one stack as checkpoints hold them. */
function block({ experts, count, hidden, width }, router = lopsided) {
  return ({ g, input, weight }: Builder) => {
    const routing = g.route(input(experts, router), { count, renormalize: true });
    const x = g.rmsNorm(input(hidden), { gain: weight([hidden]), epsilon: 1e-6 });
    const gateUp = weight([experts, 2 * width, hidden]);
    const [gate, up] = [0, width].map((first) => g.linear(x, sliceRows(gateUp, first, width), { routing }));
    const hiddenRows = g.multiply(g.activate(gate, "silu"), up);
    const bias = weight([experts, hidden], { vectors: true });
    const rows = g.linear(hiddenRows, weight([experts, hidden, width]), { routing, bias });
    // A small residual, so that it cannot hide an error in the experts' results.
    const residual = input(hidden, (random) => random / 8);
    return g.add(residual, g.scale(g.mix(rows, routing), 0.6));
  };
}

const SMALL = { experts: 5, count: 3, hidden: 128, width: 64 };
const GRANITE = { experts: 32, count: 8, hidden: 1024, width: 512 };

export const cases: Case[] = [
  {
    name: "routing among more experts than threads, with ties and logits far apart",
    build({ g, input }) {
      const tied = (random, position) =>
        Math.round(random * [100, 2, 0][position % 3]) * (position < 3 ? 0.1 : 500);
      return g.route(input(301, tied), { count: 8, renormalize: false });
    },
    steps: chunks(6, 2),
    launches: /^route 8 of 301$/,
  },
  {
    name: "routing by sigmoid scores, with a bias on the choice and a scale for each expert",
    build: ({ g, input, weight }) =>
      g.route(input(9), {
        count: 3,
        renormalize: true,
        scoring: "sigmoid",
        selectionBias: weight([9]),
        expertScale: weight([9]),
      }),
    steps: chunks(8),
    launches: /^route 3 of 9$/,
  },
  {
    name: "decode: two mat-vecs, of which the second mixes",
    build: block(SMALL),
    quantization: "q4",
    tiles: { matVecTile: { runBlocks: 2 } },
    tiers: ["portable", "subgroups"],
    steps: singleTokens(6),
    launches: /^route.*\nmat-vec q4 3 x .* \+norm \+glu\nmat-vec q4 3 x .* \+bias \+mix \+residual$/,
  },
  {
    name: "decode: several rows, each with its own experts",
    build: block(SMALL),
    quantization: "q4",
    decoding: true,
    steps: chunks(4, 3),
    launches: /^route.*\nmat-vec q4 3 x .* \+glu\nmat-vec q4 3 x .* \+bias \+mix \+residual$/,
  },
  {
    name: "prefill: grouped products with an empty and an overfull expert",
    slowIn: ["portable", "int8", "subgroup-matrix"],
    build: block(SMALL),
    quantization: "q4",
    anyTiles: true,
    tiers: ["portable", "int8", "subgroup-matrix"],
    steps: chunks(101, 1, 32),
    launches: /\nsort by 5.*\n.*\nmatmul-\w+ q4 3 x .* \+glu\n(.*\n)+mix 3 x 128$/,
  },
  {
    name: "decode: a stack in parts of four experts and of one, whose rows are not whole quads",
    build({ g, input, weight }) {
      const routing = g.route(input(5, lopsided), { count: 3, renormalize: true });
      return g.mix(g.linear(input(24), weight([5, 10, 24]), { routing }), routing);
    },
    capabilities: { maxBindingBytes: 4 * 12 * 24 * 2 },
    anyTiles: true,
    decoding: true,
    steps: chunks(4, 1, 4, 3),
    launches: /\nmat-vec.*\nmat-vec.*\nmix 3 x 10$/,
  },
  ...[1, 512].map((tokens) => ({
    name: `Granite 1B-A400M, ${tokens === 1 ? "decode" : "prefill"}`,
    build: block(GRANITE, (random) => random),
    quantization: "q4",
    steps: chunks(tokens),
    benchmarkOnly: true,
  })),
];
