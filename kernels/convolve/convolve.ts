import type { Convolve } from "../../src/graph/operations.ts";
import { ceilDivide, quadsOf } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, recurrent, STEP, vector } from "../resources.ts";
import { activate, columnConstants, definition, fusedNames, positions, shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";

const source = () => import("./convolve.wgsl?raw");

const THREADS = 64;
/** At least MAX_TAPS, so that only the first tile reads the state. */
const TILE_TOKENS = 16;

export function convolve(operation: Convolve, target: Target): Launch {
  const { input, weight, bias, inputGate, outputGate, output } = operation;
  const quads = quadsOf(output.width);
  const taps = weight.rows / output.width;
  const fused = { "input-gate": inputGate, activation: operation.activation, "output-gate": outputGate };
  return {
    name: `convolve ${output.width} x ${taps}${fusedNames(fused)}`,
    shader: shader(
      [source, positions(target), definition("activate", ["x"], activate(operation.activation, "x"))],
      {
        ...columnConstants({ INPUT: input, INPUT_GATE: inputGate, OUTPUT_GATE: outputGate }),
        THREADS,
        TILE_TOKENS,
        CHANNELS: output.width,
        QUADS: quads,
        TAPS: taps,
        KEPT: taps - 1,
      },
    ),
    bindings: {
      step: STEP,
      input: activation(input.tensor, target),
      inputGate: inputGate && activation(inputGate.tensor, target),
      outputGate: outputGate && activation(outputGate.tensor, target),
      weights: vector(weight),
      bias: bias && vector(bias),
      state: recurrent(operation, 16 * quads * (taps - 1)),
      output: activation(output, target),
    },
    grid: ({ tokens }) => [
      ceilDivide(quads, THREADS),
      ceilDivide(tokens, TILE_TOKENS),
      target.decoding ? tokens : 1,
    ],
    cost: ({ tokens }) => ({ bytes: 32 * tokens * quads, flops: 8 * tokens * quads * taps }),
  };
}
