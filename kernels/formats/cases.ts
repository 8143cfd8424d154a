/** Each format, written by the loader and read back both by its CPU decoder and by an embedding. */
import { type Case, chunks } from "../testing/case.ts";
import { noise } from "../testing/random.ts";

const [ROWS, COLUMNS] = [38, 192];

/** Groups that are awkward to quantise: zeros, a constant, all of one sign, an outlier, small, large. */
const GROUPS = [
  (random) => random,
  () => 0,
  () => -0.75,
  (random) => 4 + random,
  (random, index) => (index % 64 === 37 ? 50 : 0.02 * random),
  (random) => 1e-3 * random,
  (random) => 3000 * random,
];
const awkward = (index) => GROUPS[Math.floor(index / 64) % GROUPS.length](noise(0, index), index);

/** The whole range of float32, which would not survive a trip through f16. */
const wide = (index) => noise(0, index) * 10 ** ((Math.floor(index / COLUMNS) % 5) * 10 - 20);

export const cases: Case[] = [
  ["bf16", "BF16", "none", wide],
  ["f32", "F32", "none", wide],
  ["f16", "F16", "none", awkward],
  ["q8", "F32", "q8", awkward],
  ["q4", "F16", "q4", awkward],
  ["bf16", "BF16", "none", wide, true],
  ["q8", "F32", "q8", awkward, true],
].map(([format, type, quantization, valueAt, transposed]) => ({
  name: `${format} from ${type}${transposed ? ", transposed" : ""}`,
  build: ({ g, weight }) => g.embed(weight([ROWS, COLUMNS], { type, valueAt, transposed })),
  quantization,
  steps: chunks(ROWS),
  launches: new RegExp(`^embed ${format}$`),
}));
