import type { Attention } from "../../src/graph/operations.ts";
import { ceilDivide, roundUp } from "../arithmetic.ts";
import { type DecodeAttentionTile, decodeAttentionTile } from "../decode-tiles.ts";
import type { Launch } from "../launch.ts";
import { activation, state, vector } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import type { Target } from "../target.ts";
import { attentionCost, cacheShader, describeHeads, keysSeen } from "./cache.ts";
import source from "./decode.wgsl?raw";
import mergeSource from "./decode-merge.wgsl?raw";
import { headReader, storeHeads } from "./store-heads.ts";

/**
 * Flash decoding: attention for each row's token, split over the keys. Over few keys, each query head has workgroups
 * of its own. Over many, a second launch takes over, whose workgroups read a group's keys once for several heads. The
 * two give the same bits.
 */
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
  const { headSize, heads: keyHeads } = cache;
  const size = { headSize, keyHeads, queryHeads: output.width / headSize };
  const tile = decodeAttentionTile(size, target.capabilities);
  const perHead = attentionLaunch(attention, { ...tile, heads: 1 }, target);
  const isLong = (position: number) => keysSeen(attention, position) >= tile.sharedFromKeys;
  if (tile.heads === 1 || !isLong(target.contextLength - 1)) return [perHead];
  return [
    { ...perHead, skips: ({ position }) => isLong(position) },
    { ...attentionLaunch(attention, tile, target), skips: ({ position }) => !isLong(position) },
  ];
}

function attentionLaunch(attention: Attention, tile: DecodeAttentionTile, target: Target): Launch {
  const { stores = false, sinks, cache, output } = attention;
  const { headSize } = cache;
  const heads = output.width / headSize;
  const threads = (tile.rows * headSize) / 8;
  const tileKeys = tile.rows * tile.rowKeys;
  // The tiles start at a multiple of `rowKeys`, which may lie before a window's start.
  const earlierKeys = cache.window ? tile.rowKeys - 1 : 0;
  const headWords = tile.splits * headSize + roundUp(tile.splits + 1, 32);
  const partialBytes = 4 * target.tokens * heads * headWords;
  const reader = headReader(attention, target);
  const sharing = tile.heads > 1 ? ` by ${tile.heads}` : "";
  return {
    name: `attention-decode ${describeHeads(attention, target)}${sharing}${stores ? " +store" : ""}${reader.name}`,
    shader: shader([cacheShader(attention, target), reader.shader, mergeSource, source], {
      ROWS: tile.rows,
      ROW_KEYS: tile.rowKeys,
      TILE_HEADS: tile.heads,
      HEAD_SIZE: headSize,
      SCORE_PASSES: ceilDivide(tile.heads * tileKeys, threads),
      COLUMN_PASSES: ceilDivide(tile.heads * headSize, threads),
      MAX_SPLITS: tile.splits,
      BATCH_SPLITS: tile.batchSplits,
      HEAD_WORDS: headWords,
      STORES: stores,
    }),
    bindings: {
      ...reader.bindings,
      sinks: sinks && vector(sinks),
      partials: state(`${partialBytes} bytes of partial attention`, partialBytes),
      output: activation(output, target),
    },
    grid: ({ position, tokens }) => [
      heads / tile.heads,
      Math.min(tile.splits, ceilDivide(keysSeen(attention, position) + earlierKeys, tileKeys)),
      tokens,
    ],
    cost({ position, tokens }) {
      const { bytes, flops } = attentionCost(attention, { position, tokens: 1 });
      return { bytes: tokens * bytes, flops: tokens * flops };
    },
  };
}
