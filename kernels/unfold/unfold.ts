import type { Unfold } from "../../src/graph/operations.ts";
import { ceilDivide, quadsOf } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, STEP } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";

const source = () => import("./unfold.wgsl?raw");

const THREADS = 64;

export function unfold({ input, taps, output }: Unfold, target: Target): Launch {
  return {
    name: `unfold ${taps} x ${input.width}`,
    shader: shader([source], {
      THREADS,
      TAPS: taps,
      CHANNELS: input.width,
      INPUT_ROWS: input.rowsPerToken,
      STRIDE: input.rowsPerToken / output.rowsPerToken,
    }),
    bindings: { step: STEP, input: activation(input, target), output: activation(output, target) },
    grid: ({ tokens }) => [ceilDivide(quadsOf(output.width), THREADS), tokens * output.rowsPerToken],
  };
}
