/** What the float and the int8 GEMV share: see mat-vec.wgsl. */
import { float } from "../../src/gpu/compose.ts";
import type { Linear } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import { BLOCK_INPUTS } from "../formats/format.ts";
import type { MatrixPart } from "../formats/matrix.ts";
import { foldedGrid, type Launch } from "../launch.ts";
import { shader, workgroupSums } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import type { MatVecSize, MatVecTile } from "../tiles.ts";
import { linearParts } from "./epilogue.ts";
import source from "./mat-vec.wgsl?raw";

/** The experts whose matrices stand side by side, since one GEMV mixes their results. */
export const mixedChoices = ({ mixed, routing }: Linear): number =>
  mixed && routing ? routing.rowsPerToken : 1;

export function sizeOf(linear: Linear, part: MatrixPart, { tokens }: Target): MatVecSize {
  return {
    tokens,
    quads: part.quads * linear.output.rowsPerToken,
    blocks: (mixedChoices(linear) * linear.input.width) / BLOCK_INPUTS,
    words: part.format.words,
    normed: linear.norm !== undefined,
    routed: linear.routing !== undefined,
  };
}

/** A GEMV's launch, but for its inputs and its `main`. */
export function tiledLaunch(linear: Linear, part: MatrixPart, tile: MatVecTile, target: Target): Launch {
  const { norm, output } = linear;
  const { capabilities } = target;
  const { threads, rows, quads } = tile;
  const common = linearParts(linear, part, target);
  const sums = workgroupSums(capabilities, threads, { sums: rows * quads, scalars: norm ? rows : 1 });
  const [y, z] = foldedGrid(ceilDivide(part.quads, quads));
  return {
    ...common,
    shader: shader([sums, common.shader, source], {
      TILE_ROWS: rows,
      TILE_QUADS: quads,
      OVERLAP_LOADS: !capabilities.software,
      HAS_NORM: norm !== undefined,
      EPSILON: float(norm?.epsilon ?? 0),
    }),
    grid: ({ tokens }) => [ceilDivide(tokens * output.rowsPerToken, rows), y, z],
  };
}
