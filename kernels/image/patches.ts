import type { PatchOrder, Vision } from "../../models/blocks/vision.ts";
import { float, type Shader } from "../../src/gpu/compose.ts";
import { ceilDivide, roundUp } from "../arithmetic.ts";
import { BLOCK_INPUTS } from "../formats/format.ts";
import source from "./patches.wgsl?raw";

const THREADS = 64;

export interface PatchKernel {
  readonly shader: Shader;
  /** The values of a patch, with the padding that a linear's input needs. */
  readonly columns: number;
  /** For each patch. */
  readonly workgroups: number;
}

export function patchKernel(
  { patchSize, blockSize, scales, offsets }: Pick<Vision, "patchSize" | "blockSize" | "scales" | "offsets">,
  { frames, isChannelLast }: PatchOrder,
): PatchKernel {
  const columns = roundUp(3 * frames * patchSize ** 2, BLOCK_INPUTS);
  const constants = {
    THREADS,
    COLUMNS: columns,
    PATCH_SIZE: patchSize,
    BLOCK_SIZE: blockSize,
    FRAMES: frames,
    CHANNEL_LAST: isChannelLast,
    SCALES: `vec3f(${scales.map(float)})`,
    OFFSETS: `vec3f(${offsets.map(float)})`,
  };
  return { shader: { fragments: [source], constants }, columns, workgroups: ceilDivide(columns, THREADS) };
}
