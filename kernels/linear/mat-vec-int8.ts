import type { Linear } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { MatVecTile } from "../decode-tiles.ts";
import type { Launch } from "../launch.ts";
import { scratch } from "../resources.ts";
import { shader, workgroupSums } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import type { RunReader } from "./runs.ts";

const source = () => import("./mat-vec-int8.wgsl?raw");
const roundingSource = () => import("./rounding.wgsl?raw");
const roundInputsSource = () => import("./round-inputs.wgsl?raw");

/** The inputs that share a scale, and the bytes that they take once rounded: see rounding.wgsl. */
const RUN_INPUTS = 16;
const RUN_BYTES = 32;
const ROUND_THREADS = 32;

/** The GEMV in int8. A tile of one row rounds its inputs itself, and several rows share a dispatch that does. */
export function int8MatVec(
  { input, norm }: Linear,
  { product, reader, tile }: { product: Launch; reader: RunReader; tile: MatVecTile },
  target: Target,
): Launch[] {
  const runs = input.width / RUN_INPUTS;
  // Linears share a rounded input by its name, so that must say all that shapes it.
  const gains = norm ? ` times ${norm.gain.name}` : "";
  const name = `t${input.id} in runs of groups of ${reader.shader.constants.GROUP_BLOCKS} blocks${gains}`;
  const rowsIn = (tokens: number) => tokens * input.rowsPerToken;
  const rounded = tile.rows > 1 && scratch(name, rowsIn(target.tokens) * runs * RUN_BYTES);
  const multiplying: Launch = {
    ...product,
    name: `mat-vec-int8 ${product.name}`,
    tier: "int8",
    shader: shader([product.shader, reader.shader, roundingSource, source], { IS_ROUNDED: Boolean(rounded) }),
    bindings: { ...(rounded ? { rounded } : reader.bindings), ...product.bindings },
  };
  if (!rounded) return [multiplying];
  const sums = workgroupSums(target.capabilities, ROUND_THREADS);
  const rounding: Launch = {
    name: `round ${input.width} to int8${norm ? " +norm" : ""}`,
    shader: shader([sums, reader.shader, roundingSource, roundInputsSource]),
    bindings: { ...reader.bindings, rounded },
    grid: ({ tokens }) => [ceilDivide(runs, ROUND_THREADS), rowsIn(tokens)],
    cost: ({ tokens }) => ({ bytes: rowsIn(tokens) * runs * (4 * RUN_INPUTS + RUN_BYTES), flops: 0 }),
  };
  return [rounding, multiplying];
}
