import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide, type Launch, type Target } from "../launch.ts";
import { activation, STEP, scratch, vector } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import { attentionCost, cacheShader, describeHeads, keysSeen } from "./cache.ts";
import source from "./decode.wgsl?raw";
import mergeSource from "./merge.wgsl?raw";
import partialSource from "./partial.wgsl?raw";
import { headReader } from "./store-heads.ts";

const MERGE_TEAMS = 8;

/** Attention for one token: the splits, then their merge. */
export function decodeAttention(attention: Attention, target: Target): Launch[] {
  const { stores = false, sinks, cache, output } = attention;
  const heads = output.width / cache.headSize;
  const headQuads = cache.headSize / 4;
  // Three rows at least, which finish the new query, key and value side by side. Of the widest heads, no
  // more fit in WebGPU's least workgroup memory.
  const { rows, splits } = {
    ...(target.capabilities.software ? { rows: 4, splits: 2 } : { rows: 8, splits: 32 }),
    ...(cache.headSize > 256 && { rows: 3 }),
    ...target.tiles?.["attention-decode"],
  };
  const tileKeys = 4 * rows;
  const partials = scratch(`splits of t${output.id}`, heads * splits * (headQuads + 1) * 16);
  const reader = headReader(attention, target);
  const common = shader([partialSource], { MAX_SPLITS: splits, TILE_KEYS: tileKeys });
  // The merge scores nothing, and so serves layers that score differently.
  const unscored = { ...attention, scoreScale: 1, softCap: undefined, positionScale: undefined };
  const mergeQuads = headQuads % 8 === 0 ? 8 : 4;
  return [
    {
      name: `attention-decode ${describeHeads(attention, target)}${stores ? " +store" : ""}${reader.name}`,
      shader: shader([cacheShader(attention, target), common, reader.shader, source], {
        ROWS: rows,
        STORES: stores,
      }),
      bindings: { ...reader.bindings, partials },
      grid: ({ position }) => [heads, Math.min(splits, ceilDivide(keysSeen(attention, position), tileKeys))],
      cost: (step) => attentionCost(attention, step),
    },
    {
      name: `attention-merge ${describeHeads(attention, target)}`,
      shader: shader([cacheShader(unscored, target), common, mergeSource], {
        TILE_QUADS: mergeQuads,
        TEAMS: Math.min(splits, MERGE_TEAMS),
        TEAM_SPLITS: ceilDivide(splits, MERGE_TEAMS),
      }),
      bindings: { step: STEP, partials, sinks: sinks && vector(sinks), output: activation(output, target) },
      grid: () => [headQuads / mergeQuads, 1, heads],
    },
  ];
}
