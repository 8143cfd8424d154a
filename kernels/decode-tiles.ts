/** How the decode kernels cut their work to suit a GPU. */
import type { Capabilities } from "../src/gpu/capabilities.ts";
import { ceilDivide, roundUp } from "./arithmetic.ts";
import { BLOCK_INPUTS } from "./formats/format.ts";

/** A GEMV of this many quads is an output head. */
const TALL_QUADS = 16384;

/** A smaller GEMV is bound by latency, and gains too little in int8 to be worth the rounding. */
const MIN_INT8_WEIGHTS = 2 ** 23;

/** Past this many blocks, summed over a GEMV's workgroups, repeating a norm costs more than a dispatch of its own. */
const MAX_REPEATED_BLOCKS = 300_000;

/** A GEMV for `tokens` tokens, each with `quads` quads of outputs and `blocks` blocks of inputs, of `words` words. */
export interface MatVecSize {
  readonly tokens: number;
  readonly quads: number;
  readonly blocks: number;
  readonly words: number;
  /** A row is whole groups, as runs of several blocks need. */
  readonly grouped: boolean;
  /** Each row has weights of its own. */
  readonly routed: boolean;
}

/**
 * A GEMV's workgroup. `threads` and `runBlocks`, the blocks that a thread takes at once, set the order of the sums, so
 * they must never depend on the number of tokens.
 */
export interface MatVecTile {
  readonly threads: number;
  readonly runBlocks: number;
  readonly rows: number;
  readonly quads: number;
}

/** The largest power of two that divides `tokens`, up to `most`, so that no tile reaches past a buffer's rows. */
const tileRows = (tokens: number, most: number): number => Math.min(tokens & -tokens, most);

/** Whole subgroups of 32 that take `runs` in the fewest passes. The more quads, the fewer threads fill the GPU. */
function threadsFor(runs: number, quads: number): number {
  const most = quads >= 6144 ? 32 : quads >= 4096 ? 64 : quads >= 1536 ? 128 : 256;
  return roundUp(runs / ceilDivide(runs, most), 32);
}

/**
 * The tile of a float GEMV. A small GEMV is bound by latency, so it gets many threads that each load little. A larger
 * one shares each input among more outputs. Rows share each decoded weight.
 */
export function matVecTile(size: MatVecSize, { software }: Capabilities): MatVecTile {
  const { tokens, quads, blocks, words, grouped, routed } = size;
  const rows = routed ? 1 : tileRows(tokens, software ? 2 : 4);
  if (software) return { threads: 8, runBlocks: 1, rows, quads: 2 };
  const runBlocks = grouped && words <= 2 && quads * blocks > 2 ** 17 ? 2 : 1;
  const threads = threadsFor(blocks / runBlocks, quads);
  if (rows > 1)
    return { threads, runBlocks, rows, quads: (quads * blocks * tokens) / rows >= 2 ** 17 ? 2 : 1 };
  const long = words === 1 && !routed && quads >= 6144 && quads < TALL_QUADS;
  return { threads, runBlocks, rows, quads: long ? 4 : quads * blocks >= 2 ** 18 ? 2 : 1 };
}

/** The tile of an int8 GEMV, if the matrix is large enough to repay rounding its inputs. */
export function int8MatVecTile(size: MatVecSize, { software }: Capabilities): MatVecTile | undefined {
  const { tokens, quads, blocks } = size;
  if (4 * quads * BLOCK_INPUTS * blocks < MIN_INT8_WEIGHTS) return undefined;
  const rows = tileRows(tokens, software ? 2 : 4);
  if (software) return { threads: 8, runBlocks: 2, rows, quads: 1 };
  // A single row is rounded in the kernel, so more quads share that work. Several rows leave registers for only two quads.
  const shares = rows === 1 && quads >= 1536 && blocks > 128;
  // Long rows are faster with two subgroups, unless the matrix is as tall as an output head.
  const threads = Math.max(threadsFor(blocks / 2, quads), blocks >= 512 && quads < TALL_QUADS ? 64 : 0);
  return { threads, runBlocks: 2, rows, quads: shares ? 4 : 2 };
}

/** Whether each of a GEMV's workgroups computes the post-norm before it. */
export function fusesPostNorm({ tokens, quads, blocks }: MatVecSize, tile: MatVecTile): boolean {
  return tokens === 1 && (quads / tile.quads) * blocks <= MAX_REPEATED_BLOCKS;
}

/** A workgroup of decode attention. Only `heads` may differ between launches whose results must agree to the bit. */
export interface DecodeAttentionTile {
  /** Rows of threads, each of which takes `rowKeys` keys of a tile. */
  readonly rows: number;
  readonly rowKeys: number;
  /** The query heads that share the keys, once a token sees `sharedFromKeys` of them. */
  readonly heads: number;
  readonly sharedFromKeys: number;
  /** The most workgroups over one head's keys, and how many of their results the merge loads at once. */
  readonly splits: number;
  readonly batchSplits: number;
}

/**
 * Over few keys, attention is bound by the length of one thread's work, and the GPU's cache serves a group's repeated
 * reads. So heads share keys only in a long context, and only while eight workgroups are left for each split.
 */
export function decodeAttentionTile(
  { headSize, queryHeads, keyHeads }: { headSize: number; queryHeads: number; keyHeads: number },
  { software, maxWorkgroupBytes }: Capabilities,
): DecodeAttentionTile {
  const sharedFromKeys = 4096;
  if (software) return { rows: 4, rowKeys: 4, heads: 1, sharedFromKeys, splits: 2, batchSplits: 2 };
  const rows = Math.min(16, Math.floor(2048 / headSize));
  const splits = 30;
  const fits = (heads: number) =>
    (queryHeads / keyHeads) % heads === 0 &&
    queryHeads / heads >= 8 &&
    // The merge takes at most two columns and one log weight a thread.
    4 * heads <= rows &&
    8 * heads * splits <= rows * headSize &&
    // A head's floats for each row and for each new head, and a margin for the scores.
    4.5 * (heads * rows + heads + 2) * (headSize + 16) <= maxWorkgroupBytes;
  const heads = [4, 3, 2].find(fits) ?? 1;
  // One batch takes the splits of about 600 keys, if that is few enough loads.
  return { rows, rowKeys: 8, heads, sharedFromKeys, splits, batchSplits: rows === 8 ? 10 : 6 };
}
