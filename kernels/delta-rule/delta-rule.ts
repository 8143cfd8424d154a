import { float } from "../../src/gpu/compose.ts";
import type { DeltaRule } from "../../src/graph/operations.ts";
import { concatenateRows } from "../../src/graph/weight.ts";
import type { Launch, Target } from "../launch.ts";
import { activation, type Resource, recurrent, STEP, vector } from "../resources.ts";
import activations from "../shared/activations.wgsl?raw";
import { columnConstants, fusedNames, shader } from "../shared/fragments.ts";
import source from "./delta-rule.wgsl?raw";

export function deltaRule(operation: DeltaRule, target: Target): Launch {
  const { query, key, value, decay, strength, logRate, decayBias, keyHeads, keySize, gated, output } =
    operation;
  const heads = logRate.rows;
  const valueSize = output.width / heads;
  const columns = { query, key, value, decay, strength, gate: gated?.gate };
  // The inputs are mostly parts of the same few tensors, and a binding for each would be too many.
  const tensors = [...new Set(Object.values(columns).flatMap((each) => each?.tensor ?? []))];
  const readers = Object.entries(columns).map(([name, each]) => {
    const constant = name.toUpperCase();
    const buffer = `input${each ? tensors.indexOf(each.tensor) : 0}`;
    return `fn ${name}At(token: u32, quad: u32) -> vec4f { return ${buffer}[token * ${constant}_STRIDE + ${constant}_FIRST + quad]; }`;
  });
  const inputs = tensors.map((tensor, index): [string, Resource] => [
    `input${index}`,
    activation(tensor, target),
  ]);
  const declarations = inputs.map(([name]) => `var<storage, read> ${name}: array<vec4f>;`);
  const stateBytes = 4 * heads * keySize * valueSize;
  return {
    name: `delta-rule ${heads}/${keyHeads} x ${keySize} x ${valueSize}${fusedNames({ norm: gated })}`,
    shader: shader([source, activations, ...declarations, ...readers], {
      ...columnConstants({
        QUERY: query,
        KEY: key,
        VALUE: value,
        DECAY: decay,
        STRENGTH: strength,
        GATE: gated?.gate,
      }),
      HEADS: heads,
      GROUP: heads / keyHeads,
      KEY_QUADS: keySize / 4,
      VALUE_SIZE: valueSize,
      // What WebGPU's least workgroup memory holds.
      TILE_TOKENS: target.tokens === 1 ? 1 : Math.max(keySize, valueSize) > 128 ? 4 : 8,
      GATED: gated !== undefined,
      EPSILON: float(gated?.norm.epsilon ?? 0),
    }),
    bindings: {
      step: STEP,
      ...Object.fromEntries(inputs),
      parameters: vector(concatenateRows([logRate, decayBias, ...(gated ? [gated.norm.gain] : [])])),
      state: recurrent(operation, stateBytes),
      output: activation(output, target),
    },
    grid: () => [heads],
    cost: ({ tokens }) => ({
      bytes: 2 * stateBytes + 16 * tokens * output.width,
      flops: 2 * tokens * stateBytes,
    }),
  };
}
