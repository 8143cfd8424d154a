import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { decodeAttentionTile } from "../tiles.ts";
import { attentionCost, cacheShader, describeHeads, keysSeen } from "./cache.ts";
import source from "./decode.wgsl?raw";
import { splitKeys } from "./merge.ts";
import { headReader, storeHeads } from "./store-heads.ts";

/** Flash decoding: attention for each row's token, split over the keys, and a second dispatch that merges the splits. */
export function decodeAttention(attention: Attention, target: Target): Launch[] {
  const { stores = false, input, norm, rope, cache, output } = attention;
  // The rows of a draft attend to each other's keys, so those are stored first.
  if (stores && target.tokens > 1) {
    // An intermediate tensor. Its negative id cannot collide with the graph's.
    const queries = { ...output, id: -output.id };
    const finished = { ...attention, input: queries, norm: undefined, rope: undefined, stores: false };
    return [
      storeHeads({ kind: "storeHeads", input, norm, rope, cache, output: queries }, target),
      ...decodeAttention(finished, target),
    ];
  }
  const heads = output.width / cache.headSize;
  const { rows, splits } = decodeAttentionTile(cache.headSize, target.capabilities);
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
      grid: ({ position, tokens }) => [
        heads,
        Math.min(splits, ceilDivide(keysSeen(attention, position), tileKeys)),
        tokens,
      ],
      cost({ position, tokens }) {
        const { bytes, flops } = attentionCost(attention, { position, tokens: 1 });
        return { bytes: tokens * bytes, flops: tokens * flops };
      },
    },
    merge,
  ];
}
