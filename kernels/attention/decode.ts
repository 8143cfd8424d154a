import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { attentionCost, cacheShader, describeHeads, keysSeen } from "./cache.ts";
import source from "./decode.wgsl?raw";
import { splitKeys } from "./merge.ts";
import { headReader } from "./store-heads.ts";

/** Attention for one token: the splits, then their merge. */
export function decodeAttention(attention: Attention, target: Target): Launch[] {
  const { stores = false, cache, output } = attention;
  const heads = output.width / cache.headSize;
  // Three rows at least, which finish the new query, key and value side by side. Of the widest heads, no
  // more fit in WebGPU's least workgroup memory.
  const { rows, splits } = {
    ...(target.capabilities.software ? { rows: 4, splits: 2 } : { rows: 8, splits: 32 }),
    ...(cache.headSize > 256 && { rows: 3 }),
    ...target.tiles?.["attention-decode"],
  };
  const tileKeys = 4 * rows;
  const reader = headReader(attention, target);
  const { shader: common, partials, merge } = splitKeys(attention, { splits, tileKeys }, target);
  return [
    {
      name: `attention-decode ${describeHeads(attention, target)}${stores ? " +store" : ""}${reader.name}`,
      shader: shader([cacheShader(attention, target), common, reader.shader, source], {
        ROWS: rows,
        TILE_KEYS: tileKeys,
        STORES: stores,
      }),
      bindings: { ...reader.bindings, partials },
      grid: ({ position }) => [heads, Math.min(splits, ceilDivide(keysSeen(attention, position), tileKeys))],
      cost: (step) => attentionCost(attention, step),
    },
    merge,
  ];
}
