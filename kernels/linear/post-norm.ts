/** Gemma's norm after a block, which the next linear layer computes in decode: see post-norm.wgsl. */
import { float } from "../../src/gpu/compose.ts";
import type { Linear } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import { BLOCK_INPUTS } from "../formats/format.ts";
import type { Launch } from "../launch.ts";
import { activation, vector } from "../resources.ts";
import { shader, workgroupSums } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import source from "./post-norm.wgsl?raw";

const rowsSource = () => import("./post-norm-rows.wgsl?raw");

/** The WGSL and the buffers of a linear's input, with or without such a norm. */
export function postNormParts(
  { input, postNorm }: Linear,
  threads: number,
  target: Target,
): Pick<Launch, "shader" | "bindings"> {
  return {
    shader: shader([source], {
      HAS_POST_NORM: postNorm !== undefined,
      POST_NORM_PASSES: postNorm ? ceilDivide(input.width / BLOCK_INPUTS, threads) : 0,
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
 * The norm before a GEMV whose workgroups would take too long to repeat it. It has that GEMV's threads, so that it adds
 * up in the same order as when it is fused.
 */
export function postNormRows(linear: Linear, threads: number, target: Target): Launch {
  const { width } = linear.input;
  const common = postNormParts(linear, threads, target);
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
