import type { DeltaRule } from "../../src/graph/operations.ts";
import { concatenateRows } from "../../src/graph/weight.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, recurrent, STEP, vector } from "../resources.ts";
import activations from "../shared/activations.wgsl?raw";
import { columnConstants, positions, shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";

const source = () => import("./delta-rule.wgsl?raw");

const COLUMNS = 16;

export function deltaRule(operation: DeltaRule, target: Target): Launch {
  const { query, key, value, decay, strength, logRate, decayBias, keyHeads, keySize, output } = operation;
  const heads = logRate.rows;
  const valueSize = output.width / heads;
  // With longer keys, eight staged tokens would not fit in WebGPU's guaranteed workgroup memory.
  const slices = keySize % 32 === 0 && keySize <= 128 ? 8 : 4;
  const inputs = Object.entries({ query, key, value, decay, strength });
  const readers = inputs.map(([name]) => {
    const index = `token * ${name.toUpperCase()}_STRIDE + ${name.toUpperCase()}_FIRST + quad`;
    return `var<storage, read> ${name}Rows: array<vec4f>;\nfn ${name}At(token: u32, quad: u32) -> vec4f { return ${name}Rows[${index}]; }`;
  });
  const stateBytes = 4 * heads * keySize * valueSize;
  return {
    name: `delta-rule ${heads}/${keyHeads} x ${keySize} x ${valueSize}`,
    shader: shader([source, positions(target), activations, ...readers], {
      ...columnConstants({ QUERY: query, KEY: key, VALUE: value, DECAY: decay, STRENGTH: strength }),
      HEADS: heads,
      GROUP: heads / keyHeads,
      VALUE_SIZE: valueSize,
      COLUMNS,
      SLICES: slices,
      SLICE_QUADS: keySize / 4 / slices,
      KEY_LOADS: ceilDivide(keySize / 4, COLUMNS),
    }),
    bindings: {
      step: STEP,
      ...Object.fromEntries(inputs.map(([name, { tensor }]) => [`${name}Rows`, activation(tensor, target)])),
      parameters: vector(concatenateRows([logRate, decayBias])),
      state: recurrent(operation, stateBytes),
      output: activation(output, target),
    },
    grid: ({ tokens }) => [valueSize / COLUMNS, target.decoding ? tokens : 1, heads],
    cost: ({ tokens }) => ({
      bytes: 2 * stateBytes * (target.decoding ? tokens : 1) + 16 * tokens * output.width,
      flops: 2 * tokens * stateBytes,
    }),
  };
}
