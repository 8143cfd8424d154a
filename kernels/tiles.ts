/** How kernels cut their work to suit a GPU: tile sizes, and how many ways a small problem is split. */
import type { Capabilities } from "../src/gpu/capabilities.ts";
import { ceilDivide, roundUp } from "./arithmetic.ts";

/** Several workgroups with register tiles share a core, so it takes this many to keep a large GPU busy. */
const BUSY_REGISTER_TILES = 768;

/** `experts` GEMMs of `rows` rows by `quads` quads of outputs. With experts, `rows` is the mean per expert. */
export interface MatmulSize {
  readonly rows: number;
  readonly quads: number;
  readonly experts: number;
}

/**
 * Into how many parts to split the reduction of a problem that has only `tiles` workgroups (split-K). Fewer than
 * `least` do not repay the dispatch that merges them.
 */
export function chooseSplits(
  tiles: number,
  { least, most }: { least: number; most: number },
  { busyWorkgroups }: Capabilities,
): number {
  const splits = Math.floor(Math.min(busyWorkgroups / tiles, most));
  return splits >= least ? splits : 1;
}

/**
 * The tile of a GEMV with `quads` quads of outputs and `blocks` blocks of inputs, of `words` words each. A small
 * GEMV is bound by latency, so it gets many threads that each load little. A larger one shares each input among
 * more rows, and a very tall one, such as an output head, uses few threads to shorten the reduction.
 */
export function matVecTile(
  {
    quads: allQuads,
    blocks,
    words,
    tokens,
    routed,
  }: Record<"quads" | "blocks" | "words" | "tokens", number> & { routed: boolean },
  { software }: Capabilities,
) {
  // Each row of a routed product has weights of its own.
  const rows = routed || tokens % 2 === 1 ? 1 : 2;
  if (software) return { threads: 8, quads: 2, rows, unrolled: 1 };
  const quads = allQuads >= 6144 ? 4 : allQuads >= 2048 ? 2 : 1;
  const maxThreads = allQuads >= 16384 ? 32 : quads > 1 ? 160 : 256;
  const threads = roundUp(blocks / ceilDivide(blocks, maxThreads), 32);
  if (rows > 1) return { threads, quads: threads > 192 ? 1 : 2, rows, unrolled: 1 };
  return { threads, quads, rows, unrolled: ceilDivide(words > 2 ? 2 : 4, quads) };
}

/** The register tile of the float and the int8 matmul. */
export function matmulTile(size: MatmulSize, { software }: Capabilities) {
  const small = { rows: 32, quads: 16, threadRows: 4 };
  return software
    ? small
    : largestBusyTile([{ rows: 64, quads: 16, threadRows: 8 }, small], size, BUSY_REGISTER_TILES);
}

/**
 * Decode attention needs at least three rows of threads, to prepare the new query, key and value in parallel.
 * With the widest heads, no more rows fit in WebGPU's guaranteed workgroup memory.
 */
export function decodeAttentionTile(headSize: number, { software }: Capabilities) {
  return { rows: headSize > 256 ? 3 : software ? 4 : 8, splits: software ? 2 : 32 };
}

/**
 * Returns the first tile that makes `enough` workgroups, or else the last: larger tiles reuse more of what
 * they load, but leave fewer workgroups to keep the GPU busy. An expert's last tile is half empty on average,
 * so its rows must fill several.
 */
export function largestBusyTile<Tile extends { rows: number; quads: number }>(
  tiles: readonly [...Tile[], Tile],
  { rows, quads, experts }: MatmulSize,
  enough: number,
): Tile {
  const busy = (tile: Tile) =>
    tile.rows * (experts > 1 ? 4 : 1) <= rows &&
    experts * ceilDivide(rows, tile.rows) * ceilDivide(quads, tile.quads) >= enough;
  return tiles.find(busy) ?? (tiles.at(-1) as Tile);
}
