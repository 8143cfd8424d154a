import type { Sinusoids } from "../../src/graph/operations.ts";
import { ceilDivide, quadsOf } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, ropeTable, STEP, spans } from "../resources.ts";
import { positions, shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";

const source = () => import("./sinusoids.wgsl?raw");

const THREADS = 64;

export function sinusoids({ rope, interleaved, output }: Sinusoids, target: Target): Launch {
  return {
    name: `sinusoids ${output.width}`,
    shader: shader([positions(target), source], {
      THREADS,
      PAIRS: rope.frequencies.length,
      STRIDE: 4 * quadsOf(output.width),
      INTERLEAVED: interleaved,
    }),
    bindings: {
      step: STEP,
      spans: spans(target),
      angles: ropeTable(rope, target),
      output: activation(output, target),
    },
    grid: ({ tokens }) => [ceilDivide(rope.frequencies.length, THREADS), tokens],
  };
}
