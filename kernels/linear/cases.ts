import { type Builder, type Case, chunks, everySize, singleTokens } from "../testing/case.ts";

/** The layers of a model, each with what fuses into it. */
const LAYERS = {
  /** Two linears of one normalised input, of which only one has a bias. */
  joined({ g, input, weight }: Builder, { rows, columns, type }) {
    const x = g.rmsNorm(input(columns, everySize), { gain: weight([columns]), epsilon: 1e-6 });
    return [
      g.linear(x, weight([rows - 8, columns], { type })),
      g.linear(x, weight([8, columns], { type }), { bias: weight([8]) }),
    ];
  },
  head({ g, input, weight }: Builder, { rows, columns, type }) {
    const x = g.rmsNorm(input(columns, everySize), { gain: weight([columns]), epsilon: 1e-6 });
    return g.linear(x, weight([rows, columns], { type }));
  },
  /** With no norm, the activation sees gates in the hundreds of thousands. */
  gated({ g, input, weight }: Builder, { rows, columns, type, activation = "silu", norm, bias }) {
    const raw = input(columns, everySize);
    const x = norm ? g.rmsNorm(raw, { gain: weight([columns]), epsilon: 1e-6 }) : raw;
    const half = () =>
      g.linear(x, weight([rows / 2, columns], { type }), bias ? { bias: weight([rows / 2]) } : {});
    const [gate, up] = [half(), half()];
    if (activation === "clamped") return g.clampedGlu(gate, up, { limit: 1.5, sharpness: 1.702 });
    return g.multiply(g.activate(gate, activation), up);
  },
  /** Gemma's norm after a block, which joins the stream that the next layer reads. */
  afterBlock({ g, input, weight }: Builder, { rows, columns }) {
    const norm = (x, epsilon) => g.rmsNorm(x, { gain: weight([columns]), epsilon });
    const sum = g.add(input(columns), g.scale(norm(input(columns, everySize), 1e-5), 0.8));
    const stream = g.multiply(sum, weight([1]));
    return [stream, g.linear(norm(stream, 1e-2), weight([rows, columns]))];
  },
  /** Gemma 4's gate on a layer's own input, with GPT-2's bias. */
  multiplied({ g, input, weight }: Builder, { rows, columns, type }) {
    const product = g.linear(input(columns), weight([rows, columns], { type }), { bias: weight([rows]) });
    return g.multiply(g.activate(product, "gelu"), g.slice(input(3 * rows), rows, rows));
  },
  residual({ g, input, weight }: Builder, { rows, columns, type }) {
    const product = g.linear(input(columns, everySize), weight([rows, columns], { type }));
    return g.add(input(rows, everySize), g.scale(product, 0.7));
  },
};

const layer = (kind: keyof typeof LAYERS, options) => (builder) => LAYERS[kind](builder, options);

const DECODE = singleTokens(5);
/** Past one tile of any size, a single token, and a tile's worth exactly. */
const PREFILL = chunks(133, 1, 64);

const matVec: Case[] = [
  {
    name: "mat-vec, q4: norm, bias and a clamped GLU",
    build: layer("gated", { rows: 48, columns: 1088, activation: "clamped", norm: true, bias: true }),
    quantization: "q4",
    tiers: ["portable", "subgroups"],
    steps: DECODE,
    launches: /^mat-vec q4 48 x 1088 \+norm \+bias \+glu$/,
  },
  {
    name: "mat-vec, q8: the widest workgroup, several rounds and a ragged last tile",
    build: layer("head", { rows: 19, columns: 4160 }),
    quantization: "q8",
    tiles: { matVecTile: { threads: 256, runBlocks: 2, quads: 2 } },
    tiers: ["portable", "subgroups"],
    steps: DECODE,
    launches: /^mat-vec q8 20 x 4160 \+norm$/,
  },
  {
    name: "mat-vec, bf16: GeGLU far out, with fewer blocks than threads",
    build: layer("gated", { rows: 48, columns: 24, activation: "geluTanh" }),
    steps: DECODE,
    launches: /^mat-vec bf16 48 x 24 \+glu$/,
  },
  {
    name: "mat-vec, f16: stays as stored if its rows are not whole groups; split, with a residual",
    build: layer("residual", { rows: 27, columns: 72, type: "F16" }),
    quantization: "q4",
    capabilities: { maxBindingBytes: 16 * 72 * 2 },
    anyTiles: true,
    steps: DECODE,
    launches: /^mat-vec f16 16 x 72 \+residual\nmat-vec f16 12 x 72 \+residual$/,
  },
  {
    name: "mat-vec, f32: joined with a partial bias",
    build: layer("joined", { rows: 24, columns: 328, type: "F32" }),
    steps: DECODE,
    launches: /^mat-vec f32 24 x 328 \+norm \+bias\nslice 16\nslice 8$/,
  },
  {
    name: "mat-vec: the norm after the block before, over several rounds",
    build: layer("afterBlock", { rows: 12, columns: 584 }),
    tiles: { matVecTile: { threads: 32 } },
    tiers: ["subgroups"],
    steps: DECODE,
    launches: /^mat-vec bf16 12 x 584 \+post-norm \+norm$/,
  },
  {
    name: "mat-vec: bias, activation and a multiplier",
    build: layer("multiplied", { rows: 12, columns: 24 }),
    anyTiles: true,
    steps: DECODE,
    launches: /^mat-vec bf16 12 x 24 \+bias \+gelu \+multiplier$/,
  },
  {
    name: "mat-vec: more workgroups than one dimension of a grid is given",
    slowIn: ["portable"],
    build: ({ g, input, weight }) => g.linear(input(8), weight([4 * 32_768 + 7, 8])),
    tiles: { matVecTile: { threads: 8, quads: 1 } },
    steps: singleTokens(1),
    launches: /^mat-vec bf16 131080 x 8$/,
  },
];

/** Eight rows of a decode step, then with some of them unused. */
const ROWS = { decoding: true, steps: chunks(8, 5, 1) };

const severalRows: Case[] = [
  {
    name: "mat-vec of several rows, q4: norm, bias and a GLU, with more sums than are reduced at once",
    build: layer("gated", { rows: 48, columns: 1088, norm: true, bias: true }),
    quantization: "q4",
    tiles: { matVecTile: { runBlocks: 2, quads: 2 } },
    tiers: ["portable", "subgroups"],
    ...ROWS,
    launches: /^mat-vec q4 48 x 1088 \+norm \+bias \+glu$/,
  },
  {
    name: "mat-vec of several rows: split, with a residual, in subgroups of unknown size",
    build: layer("residual", { rows: 27, columns: 72, type: "F16" }),
    capabilities: { maxBindingBytes: 16 * 72 * 2, subgroups: { minSize: 4, maxSize: 128 } },
    tiers: ["subgroups"],
    ...ROWS,
    launches: /^mat-vec f16 16 x 72 \+residual\nmat-vec f16 12 x 72 \+residual$/,
  },
  {
    name: "mat-vec of several rows: bias, activation and a multiplier",
    build: layer("multiplied", { rows: 12, columns: 24 }),
    anyTiles: true,
    ...ROWS,
    launches: /^mat-vec bf16 12 x 24 \+bias \+gelu \+multiplier$/,
  },
  {
    name: "mat-vec of several rows: the norm after the block before, as a dispatch of its own",
    build: layer("afterBlock", { rows: 12, columns: 584 }),
    anyTiles: true,
    ...ROWS,
    launches: /^post-norm 584\nmat-vec bf16 12 x 584 \+norm$/,
  },
];

/** Only large matrices are multiplied in int8, so these ask for a tile by name. */
const int8MatVec: Case[] = [
  {
    name: "int8 mat-vec: norm, bias and a GLU, with a ragged last round",
    build: layer("gated", { rows: 48, columns: 1088, norm: true, bias: true }),
    quantization: "q4",
    tiles: { int8MatVecTile: { threads: 32, runBlocks: 2, rows: 1, quads: 4 } },
    tiers: ["int8"],
    steps: DECODE,
    launches: /^mat-vec-int8 q4 48 x 1088 \+norm \+bias \+glu$/,
  },
  {
    name: "int8 mat-vec: the norm after the block before, over several rounds",
    build: layer("afterBlock", { rows: 12, columns: 576 }),
    quantization: "q4",
    tiles: { int8MatVecTile: { threads: 32, runBlocks: 2, rows: 1, quads: 2 } },
    tiers: ["int8"],
    steps: singleTokens(5),
    launches: /^mat-vec-int8 q4 12 x 576 \+post-norm \+norm$/,
  },
  {
    name: "int8 mat-vec of several rows: groups of 32, a ragged last tile, and two parts that share the rounding",
    build({ g, input, weight }) {
      const quantized = { type: "U", bits: 4, groupInputs: 32 };
      return g.add(input(27, everySize), g.linear(input(1088, everySize), weight([27, 1088], { quantized })));
    },
    quantization: "q4",
    capabilities: { maxBindingBytes: 16 * 1088 * (5 / 8) },
    tiles: { int8MatVecTile: { threads: 32, runBlocks: 2, rows: 4, quads: 2 } },
    tiers: ["int8"],
    ...ROWS,
    launches:
      /^round 1088 to int8\nmat-vec-int8 q4 16 x 1088 \+residual\nmat-vec-int8 q4 12 x 1088 \+residual$/,
  },
];

/** Small products get small tiles, so the large one that real models get is asked for by name. */
const LARGE_TILE = { rows: 64, quads: 16, threadRows: 8 };

const matmul: Case[] = [
  {
    name: "matmul, q4, large tiles: norm, bias and GeGLU",
    build: layer("gated", { rows: 144, columns: 192, activation: "geluTanh", norm: true, bias: true }),
    quantization: "q4",
    tiles: { matmulTile: LARGE_TILE },
    tiers: ["portable", "int8", "subgroup-matrix"],
    steps: PREFILL,
    launches: /\nmatmul-\w+ q4 144 x 192 \+norm \+bias \+glu$/,
  },
  {
    name: "matmul, q8: inputs past f16's range in uneven splits, ragged rows and a residual",
    build: layer("residual", { rows: 75, columns: 448 }),
    quantization: "q8",
    capabilities: { busyWorkgroups: 512 },
    tiers: ["portable", "int8", "subgroup-matrix"],
    steps: PREFILL,
    launches: /matmul-\w+ q8 76 x 448 \+residual\nsum-splits 3 /,
  },
  {
    name: "matmul, bf16: split, with a ragged last round and SwiGLU far out",
    slowIn: ["subgroup-matrix"],
    build: layer("gated", { rows: 80, columns: 40 }),
    capabilities: { maxBindingBytes: 44 * 40 * 2 },
    anyTiles: true,
    tiers: ["portable", "subgroup-matrix"],
    steps: PREFILL,
    launches: /matmul-\w+ bf16 44 x 40 \+glu\nmatmul-\w+ bf16 36 x 40 \+glu$/,
  },
];

const PUBLISHED = [
  ["Qwen3-0.6B Q, K and V", "head", { rows: 4096, columns: 1024 }],
  ["Qwen3-0.6B gate and up", "gated", { rows: 6144, columns: 1024, norm: true }],
  ["Qwen3-0.6B down", "residual", { rows: 1024, columns: 3072 }],
  ["Qwen3-8B gate and up", "gated", { rows: 24_576, columns: 4096, norm: true }],
  ["Qwen3-8B down", "residual", { rows: 4096, columns: 12_288 }],
];

const RUNS = [
  ["decode", 1, true],
  ["decode of 8 rows", 8, true],
  ["prefill", 512, false],
];

const benchmarks: Case[] = PUBLISHED.flatMap(([name, kind, shape]) =>
  RUNS.map(([run, tokens, decoding]) => ({
    name: `${name}, ${run}`,
    build: layer(kind, shape),
    quantization: "q4",
    steps: chunks(tokens),
    decoding,
    benchmarkOnly: true,
  })),
);

export const cases = [...matVec, ...severalRows, ...int8MatVec, ...matmul, ...benchmarks];
