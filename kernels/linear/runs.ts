import type { Linear } from "../../src/graph/operations.ts";
import type { MatVecTile } from "../decode-tiles.ts";
import { BLOCK_INPUTS } from "../formats/format.ts";
import { groupBlocksOf, type MatrixPart } from "../formats/matrix.ts";
import type { Launch } from "../launch.ts";
import { vector } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { postNormParts } from "./post-norm.ts";
import source from "./runs.wgsl?raw";

export type RunReader = Pick<Launch, "shader" | "bindings">;

/** runs.wgsl with its buffers: how a GEMV reads its inputs, and the norms that it applies to them. */
export function runReader(linear: Linear, part: MatrixPart, tile: MatVecTile, target: Target): RunReader {
  const { input, norm } = linear;
  const postNorm = postNormParts(linear, tile.threads, target);
  return {
    shader: shader([postNorm.shader, source], {
      BLOCKS: input.width / BLOCK_INPUTS,
      GROUP_BLOCKS: groupBlocksOf(part.format),
      RUN_BLOCKS: tile.runBlocks,
      HAS_NORM: norm !== undefined,
    }),
    bindings: { ...postNorm.bindings, gain: norm && vector(norm.gain) },
  };
}
