import { float } from "../../src/gpu/compose.ts";
import type { Attention, StoreHeads } from "../../src/graph/operations.ts";
import { ceilDivide, roundUp } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, KEY_TILE, ropeTable, vector } from "../resources.ts";
import { ropeShader } from "../rotate/rotate.ts";
import { fusedNames, shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { cacheBindings, cacheShader, describeHeads } from "./cache.ts";
import headsSource from "./heads.wgsl?raw";
import source from "./store-heads.wgsl?raw";

/** heads.wgsl with its buffers, and the names of what it fuses. */
export function headReader(
  operation: Attention | StoreHeads,
  target: Target,
): Pick<Launch, "name" | "shader" | "bindings"> {
  const { input, cache, norm, rope } = operation;
  return {
    name: fusedNames({ norm, rope }),
    shader: shader([ropeShader(rope, cache.headSize, target), headsSource], {
      INPUT_BLOCKS: input.width / 8,
      HAS_NORM: norm !== undefined,
      WHOLE_NORM: norm?.over === "projections",
      VALUE_NORM: norm?.over === "allHeads",
      EPSILON: float(norm?.epsilon ?? 0),
      HAS_ROPE: rope !== undefined,
    }),
    bindings: {
      ...cacheBindings(operation, target),
      input: activation(input, target),
      gain: norm && vector(norm.gain),
      angles: rope && ropeTable(rope, target),
    },
  };
}

export function storeHeads(operation: StoreHeads, target: Target): Launch {
  const { cache, output } = operation;
  const heads = output.width / cache.headSize + 2 * cache.heads;
  const reader = headReader(operation, target);
  const tileHeads = Math.floor(128 / (cache.headSize / 8));
  return {
    name: `store-heads ${describeHeads(operation, target)}${reader.name}`,
    shader: shader([cacheShader(operation, target), reader.shader, source], { TILE_HEADS: tileHeads }),
    bindings: { ...reader.bindings, output: output.width > 0 ? activation(output, target) : undefined },
    grid: ({ position, tokens }) => [
      1,
      ceilDivide(heads, tileHeads),
      target.decoding ? tokens : roundUp(position + tokens, KEY_TILE) - position,
    ],
    cost: ({ tokens }) => ({ bytes: tokens * (6 * heads * cache.headSize + 2 * output.width), flops: 0 }),
  };
}
