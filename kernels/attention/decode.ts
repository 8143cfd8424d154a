import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide, clamp, type Launch, type Target } from "../launch.ts";
import { activation, kvCache, STEP, scratch } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import { attentionCost, cacheShader, describeHeads, keysSeen } from "./cache.ts";
import source from "./decode.wgsl?raw";
import mergeSource from "./merge.wgsl?raw";
import partialSource from "./partial.wgsl?raw";
import { describeFusion, headReader } from "./store-heads.ts";

const MERGE_TEAMS = 8;

/** Attention for one token: the splits, then their merge. */
export function decodeAttention(attention: Attention, target: Target): Launch[] {
  const { heads: input, cache, output } = attention;
  const stores = "query" in input;
  // With nothing to store, the queries stand in for the keys and values that the kernel then ignores.
  const ready = (tensor: typeof output) => ({ tensor, column: 0 });
  const sources = stores ? input : { query: ready(input), key: ready(input), value: ready(input) };
  const reader = headReader(sources, target);

  const queryHeads = output.width / cache.headSize;
  const headBlocks = cache.headSize / 8;
  const { heads, rows, splits } = { ...chooseTile(attention, target), ...target.tiles?.["attention-decode"] };
  const partials = scratch(`splits of t${output.id}`, queryHeads * splits * (2 * headBlocks + 1) * 16);
  const common = shader([cacheShader(attention, target), partialSource], { MAX_SPLITS: splits });
  const mergeQuads = headBlocks % 4 === 0 ? 8 : 4;
  return [
    {
      name: `attention-decode ${describeHeads(attention)}${stores ? ` +store${describeFusion(input)}` : ""}`,
      shader: shader([common, reader.shader, source], { HEADS: heads, ROWS: rows, STORES: stores }),
      bindings: { step: STEP, ...reader.bindings, cache: kvCache(cache, target), partials },
      grid: ({ position }) => [
        queryHeads / heads,
        Math.min(splits, ceilDivide(keysSeen(attention, position), 4 * rows)),
      ],
      cost: (step) => attentionCost(attention, step),
    },
    {
      name: `attention-merge ${describeHeads(attention)}`,
      shader: shader([common, mergeSource], {
        TILE_KEYS: 4 * rows,
        TILE_QUADS: mergeQuads,
        TEAMS: Math.min(splits, MERGE_TEAMS),
        TEAM_SPLITS: ceilDivide(splits, MERGE_TEAMS),
      }),
      bindings: { step: STEP, partials, output: activation(output, target) },
      grid: () => [(2 * headBlocks) / mergeQuads, 1, queryHeads],
    },
  ];
}

function chooseTile({ cache, output }: Attention, { capabilities }: Target) {
  const group = output.width / cache.headSize / cache.heads;
  const heads = group % 2 === 0 ? 2 : 1;
  if (capabilities.software) return { heads: 1, rows: 2, splits: 2 };
  return { heads, rows: clamp(Math.floor(128 / (cache.headSize / 8)), 4, 16), splits: 32 };
}
