import { float } from "../../src/gpu/compose.ts";
import type { Attention, HeadSteps, StoreHeads } from "../../src/graph/operations.ts";
import { ceilDivide, type Launch, type Target } from "../launch.ts";
import { activation, kvCache, ropeTable, STEP, vector } from "../resources.ts";
import ropeSource from "../rotate/rope.wgsl?raw";
import { shader } from "../shared/fragments.ts";
import { cacheShader, describeHeads } from "./cache.ts";
import headsSource from "./heads.wgsl?raw";
import source from "./store-heads.wgsl?raw";

/** heads.wgsl with its buffers, and the names of what it fuses. */
export function headReader(
  { input, cache }: Attention | StoreHeads,
  { norm, rope }: HeadSteps,
  target: Target,
): Pick<Launch, "name" | "shader" | "bindings"> {
  return {
    name: `${norm ? " +norm" : ""}${rope ? " +rope" : ""}`,
    shader: shader([ropeSource, headsSource], {
      INPUT_HEADS: input.width / cache.headSize,
      HAS_NORM: norm !== undefined,
      EPSILON: float(norm?.epsilon ?? 0),
      HAS_ROPE: rope !== undefined,
    }),
    bindings: {
      step: STEP,
      input: activation(input, target),
      gain: norm && vector(norm.gain),
      angles: rope && ropeTable(rope, target),
      cache: kvCache(cache, target),
    },
  };
}

export function storeHeads(operation: StoreHeads, target: Target): Launch {
  const { input, cache, output } = operation;
  const reader = headReader(operation, operation, target);
  const tileHeads = Math.floor(128 / (cache.headSize / 8));
  return {
    name: `store-heads ${describeHeads(operation)}${reader.name}`,
    shader: shader([cacheShader(operation, target), reader.shader, source], { TILE_HEADS: tileHeads }),
    bindings: { ...reader.bindings, output: activation(output, target) },
    grid: ({ tokens }) => [1, ceilDivide(input.width / cache.headSize, tileHeads), tokens],
    cost: ({ tokens }) => ({ bytes: tokens * (6 * input.width + 2 * output.width), flops: 0 }),
  };
}
