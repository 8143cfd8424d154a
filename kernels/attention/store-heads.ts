import { float } from "../../src/gpu/compose.ts";
import type { HeadSources, StoreHeads } from "../../src/graph/operations.ts";
import { ceilDivide, type Launch, type Target } from "../launch.ts";
import { activation, kvCache, ropeTable, STEP, vector } from "../resources.ts";
import ropeSource from "../rotate/rope.wgsl?raw";
import { shader } from "../shared/fragments.ts";
import { cacheShader, describeHeads } from "./cache.ts";
import headsSource from "./heads.wgsl?raw";
import source from "./store-heads.wgsl?raw";

/** heads.wgsl with its buffers. Fusion gives queries and keys the same kind of norm and the same RoPE. */
export function headReader(
  { query, key, value }: HeadSources,
  target: Target,
): Pick<Launch, "shader" | "bindings"> {
  return {
    shader: shader([ropeSource, headsSource], {
      QUERY_STRIDE: query.tensor.width / 8,
      QUERY_START: query.column / 8,
      KEY_STRIDE: key.tensor.width / 8,
      KEY_START: key.column / 8,
      VALUE_STRIDE: value.tensor.width / 8,
      VALUE_START: value.column / 8,
      HAS_NORM: query.norm !== undefined,
      EPSILON: float(query.norm?.epsilon ?? 0),
      HAS_ROPE: query.rope !== undefined,
    }),
    bindings: {
      queries: activation(query.tensor, target),
      keys: activation(key.tensor, target),
      values: activation(value.tensor, target),
      queryGain: query.norm && vector(query.norm.gain),
      keyGain: key.norm && vector(key.norm.gain),
      angles: query.rope && ropeTable(query.rope, target),
    },
  };
}

export function describeFusion({ query }: HeadSources): string {
  return `${query.norm ? " +norm" : ""}${query.rope ? " +rope" : ""}`;
}

export function storeHeads(operation: StoreHeads, target: Target): Launch {
  const { cache, output } = operation;
  const reader = headReader(operation, target);
  const tileHeads = Math.floor(128 / (cache.headSize / 8));
  return {
    name: `store-heads ${describeHeads(operation)}${describeFusion(operation)}`,
    shader: shader([cacheShader(operation, target), reader.shader, source], { TILE_HEADS: tileHeads }),
    bindings: {
      step: STEP,
      ...reader.bindings,
      cache: kvCache(cache, target),
      output: activation(output, target),
    },
    grid: ({ tokens }) => [1, ceilDivide(output.width / cache.headSize + cache.heads, tileHeads), tokens],
    cost: ({ tokens }) => ({
      bytes: tokens * (8 * output.width + 12 * cache.heads * cache.headSize),
      flops: 0,
    }),
  };
}
