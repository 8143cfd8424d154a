/** How the decode kernels cut their work to suit a GPU. */
import type { Capabilities } from "../src/gpu/capabilities.ts";
import { ceilDivide, roundUp } from "./arithmetic.ts";
import { BLOCK_INPUTS } from "./formats/format.ts";

/** A GEMV of this many quads is an output head. */
const TALL_QUADS = 16384;

/** A smaller GEMV is bound by latency, and gains too little in int8 to be worth the rounding. */
const MIN_INT8_WEIGHTS = 2 ** 24;

/** A GEMV for `tokens` tokens, each with `quads` quads of outputs and `blocks` blocks of inputs, of `words` words. */
export interface MatVecSize {
  readonly tokens: number;
  readonly quads: number;
  readonly blocks: number;
  readonly words: number;
  readonly normed: boolean;
  /** Each row has weights of its own. */
  readonly routed: boolean;
}

/** A GEMV's workgroup. `threads` sets the order of the sums, so it must never depend on the number of tokens. */
export interface MatVecTile {
  readonly threads: number;
  readonly rows: number;
  readonly quads: number;
}

/** The largest power of two that divides `tokens`, up to `most`, so that no tile reaches past a buffer's rows. */
const tileRows = (tokens: number, most: number): number => Math.min(tokens & -tokens, most);

/** Whole subgroups of 32, up to `most` threads, that take `items` in the fewest passes and with the fewest idle. */
const threadsFor = (items: number, most: number): number => roundUp(items / ceilDivide(items, most), 32);

/**
 * The tile of a float GEMV, and how many blocks a thread loads at once. A small GEMV is bound by latency, so it gets
 * many threads that each load little. A larger one shares each input among more outputs, and a very tall one uses
 * few threads to shorten the reduction. Rows share each decoded weight.
 */
export function matVecTile(
  size: MatVecSize,
  { software, subgroups }: Capabilities,
): MatVecTile & { unrolled: number } {
  const { tokens, blocks, words, normed } = size;
  const rows = size.routed ? 1 : tileRows(tokens, software ? 2 : 4);
  if (software) return { threads: 8, rows, quads: 2, unrolled: 1 };
  const tall = size.quads >= TALL_QUADS;
  // At these 4-bit widths, fewer threads shorten the reduction of several rows and cost one row nothing.
  if (words === 1 && (blocks === 128 || blocks % 512 === 0) && size.quads >= 1024 && !tall) {
    const quads = rows > 1 || size.quads >= 1536 ? 2 : 1;
    return { threads: 64, rows, quads, unrolled: 4 / quads };
  }
  const threads = threadsFor(blocks, tall ? 32 : size.quads >= 2048 ? 160 : 256);
  const allQuads = (size.quads * tokens) / rows;
  if (rows === 1) {
    const quads = allQuads >= 6144 ? 4 : allQuads >= 2048 ? 2 : 1;
    return { threads, rows, quads, unrolled: ceilDivide(words > 2 ? 2 : 4, quads) };
  }
  // More quads share the work that a norm adds to each row, but only subgroups reduce so many sums quickly.
  // Tiny subgroups would leave more subtotals than workgroup memory holds.
  const wide =
    normed && subgroups && threads <= 32 * subgroups.minSize && rows > 2 && allQuads >= 1024 && !tall;
  const quads = wide ? 4 : allQuads >= 512 ? 2 : 1;
  // Without a norm, the registers hold a second block.
  const twice = !normed && words <= 2 && (rows > 2 || quads === 1) && ceilDivide(blocks, threads) % 2 === 0;
  return { threads, rows, quads, unrolled: twice ? 2 : 1 };
}

/**
 * The tile of an int8 GEMV, if the matrix is large enough to repay rounding its inputs. A tile of one row rounds
 * them itself, and shares that work among its quads. Several rows come rounded, and leave registers for few quads.
 */
export function int8MatVecTile(size: MatVecSize, { software }: Capabilities): MatVecTile | undefined {
  const { tokens, quads, blocks } = size;
  if (4 * quads * BLOCK_INPUTS * blocks < MIN_INT8_WEIGHTS) return undefined;
  const rows = tileRows(tokens, software ? 2 : 4);
  if (software) return { threads: 8, rows, quads: 1 };
  const runs = blocks / 4;
  const threads = threadsFor(runs, quads >= 4096 ? 32 : quads >= 1024 ? 64 : quads >= 512 ? 128 : 256);
  const tall = quads >= TALL_QUADS;
  if (rows > 1) return { threads, rows, quads: runs <= 32 ? 4 : tall ? 2 : 1 };
  return { threads, rows, quads: tall && runs < 64 ? 2 : quads >= 1536 ? 4 : 1 };
}

/**
 * Decode attention needs at least three rows of threads, to prepare the new query, key and value in parallel.
 * With the widest heads, no more rows fit in WebGPU's guaranteed workgroup memory.
 */
export function decodeAttentionTile(headSize: number, { software }: Capabilities) {
  return { rows: headSize > 256 ? 3 : software ? 4 : 8, splits: software ? 2 : 32 };
}
