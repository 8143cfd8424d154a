import type { Linear } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { MatrixPart } from "../formats/matrix.ts";
import type { Launch } from "../launch.ts";
import { activation, scratch, vector } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { int8MatVecTile } from "../tiles.ts";
import { sizeOf, tiledLaunch } from "./mat-vec-tile.ts";

const source = () => import("./mat-vec-int8.wgsl?raw");
const runsSource = () => import("./runs.wgsl?raw");
const roundSource = () => import("./round-inputs.wgsl?raw");

/** The inputs that share a scale, and the bytes that they take once rounded: see runs.wgsl. */
const RUN_INPUTS = 32;
const RUN_BYTES = 48;
const ROUND_THREADS = 32;

/**
 * The GEMV in int8 for one part of the weight, if that suits it. The choice never depends on the number of rows.
 * Rounded inputs cost as much accuracy as 8-bit weights do, so only 4-bit weights take them.
 */
export function int8MatVec(linear: Linear, part: MatrixPart, target: Target): Launch[] | undefined {
  const { input, weight, norm, postNorm, routing } = linear;
  const { capabilities, quantization } = target;
  const mayRound = capabilities.int8Dot && quantization !== "none" && !weight.exact;
  if (!mayRound || part.format.name !== "q4" || postNorm || routing) return undefined;
  const tile = int8MatVecTile(sizeOf(linear, part, target), capabilities);
  if (!tile) return undefined;

  const runs = input.width / RUN_INPUTS;
  const groupInputs = part.format.groups?.inputs ?? RUN_INPUTS;
  const unrounded = { input: activation(input, target), gain: norm && vector(norm.gain) };
  // Linears share a rounded input by its name, so that must say all that shapes it.
  const name = `t${input.id} in runs of groups of ${groupInputs}${norm ? ` times ${norm.gain.name}` : ""}`;
  const rowsIn = (tokens: number) => tokens * input.rowsPerToken;
  const rounded = tile.rows > 1 && scratch(name, rowsIn(target.tokens) * runs * RUN_BYTES);
  const tiled = tiledLaunch(linear, part, tile, target);
  const layout = { RUNS: runs, GROUP_RUNS: groupInputs / RUN_INPUTS };
  const product: Launch = {
    ...tiled,
    name: `mat-vec-int8 ${tiled.name}`,
    tier: "int8",
    shader: shader([tiled.shader, runsSource, source], {
      ...layout,
      ROUNDS: ceilDivide(runs, tile.threads),
      IS_ROUNDED: Boolean(rounded),
    }),
    bindings: { ...(rounded ? { rounded } : unrounded), ...tiled.bindings },
  };
  if (!rounded) return [product];
  const rounding: Launch = {
    name: `round ${input.width} to int8${norm ? " +norm" : ""}`,
    shader: shader([runsSource, roundSource], {
      ...layout,
      THREADS: ROUND_THREADS,
      HAS_NORM: norm !== undefined,
    }),
    bindings: { ...unrounded, rounded },
    grid: ({ tokens }) => [ceilDivide(runs, ROUND_THREADS), rowsIn(tokens)],
    cost: ({ tokens }) => ({ bytes: rowsIn(tokens) * runs * (4 * RUN_INPUTS + RUN_BYTES), flops: 0 }),
  };
  return [rounding, product];
}
