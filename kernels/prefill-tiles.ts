/** How the prefill kernels cut their work to suit a GPU: tile sizes, and how many ways a small problem is split. */
import type { Capabilities } from "../src/gpu/capabilities.ts";
import { ceilDivide } from "./arithmetic.ts";

/** Several workgroups with register tiles share a core, so it takes this many to keep a large GPU busy. */
const BUSY_REGISTER_TILES = 512;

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

/** The register tile of the float and the int8 matmul. */
export function matmulTile(size: MatmulSize, { software }: Capabilities) {
  const small = { rows: 32, quads: 16, threadRows: 4 };
  return software
    ? small
    : largestBusyTile([{ rows: 64, quads: 16, threadRows: 8 }, small], size, BUSY_REGISTER_TILES);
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
