/** Gemma's norm after a block, which the next linear layer computes in decode: see post-norm.wgsl. */
import { float } from "../../src/gpu/compose.ts";
import type { Linear } from "../../src/graph/operations.ts";
import { BLOCK_INPUTS } from "../formats/format.ts";
import type { MatrixPart } from "../formats/matrix.ts";
import type { Launch } from "../launch.ts";
import { activation, vector } from "../resources.ts";
import { shader, workgroupSums } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { matVecTile } from "../tiles.ts";
import { sizeOf } from "./mat-vec-tile.ts";
import source from "./post-norm.wgsl?raw";

const rowsSource = () => import("./post-norm-rows.wgsl?raw");

/** The WGSL and the buffers of a linear's input, with or without such a norm. */
export function postNormParts(
  { input, postNorm }: Linear,
  target: Target,
): Pick<Launch, "shader" | "bindings"> {
  return {
    shader: shader([source], {
      HAS_POST_NORM: postNorm !== undefined,
      HAS_STREAM_FACTOR: postNorm?.factor !== undefined,
      POST_EPSILON: float(postNorm?.norm.epsilon ?? 0),
      POST_SCALE: float(postNorm?.scale ?? 1),
    }),
    bindings: {
      input: activation(postNorm?.input ?? input, target),
      postGain: postNorm && vector(postNorm.norm.gain),
      stream: postNorm?.residual && activation(postNorm.residual, target),
      streamFactor: postNorm?.factor && vector(postNorm.factor),
      newStream: postNorm && activation(input, target),
    },
  };
}

/**
 * The norm before a GEMV of several rows, whose workgroups would each take too long to repeat it. It has that GEMV's
 * threads, so that it adds up in the same order as for one row.
 */
export function postNormRows(linear: Linear, part: MatrixPart, target: Target): Launch {
  const { width } = linear.input;
  const { threads } = matVecTile(sizeOf(linear, part, target), target.capabilities);
  const common = postNormParts(linear, target);
  return {
    name: `post-norm ${width}`,
    shader: shader([workgroupSums(target.capabilities, threads), common.shader, rowsSource], {
      BLOCKS: width / BLOCK_INPUTS,
    }),
    bindings: common.bindings,
    grid: ({ tokens }) => [tokens],
    cost: ({ tokens }) => ({ bytes: 3 * 4 * tokens * width, flops: 0 }),
  };
}
