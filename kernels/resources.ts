/** Descriptions of the buffers that launches bind. The executor allocates them. */
import type { Cache, Rope, Tensor } from "../src/graph/operations.ts";
import type { Weight } from "../src/graph/weight.ts";
import { ceilDivide, quadsOf, roundUp } from "./arithmetic.ts";
import type { MatrixPart } from "./formats/matrix.ts";
import type { Target } from "./target.ts";

/** Buffers of one pool grow together, and each holds `unitBytes` of every unit: a page, a sequence or a row. */
export interface Growth {
  readonly pool: string;
  readonly unitBytes: number;
}

/** `bytes` is what one request needs with the context full. */
export type Resource = { readonly name: string; readonly bytes: number; readonly growth?: Growth } & (
  | { readonly kind: "activation" } // Lives within one run; the planner puts it in the pool.
  | { readonly kind: "state" } // Lives as long as the model.
  | { readonly kind: "cache"; readonly growth: Growth }
  | { readonly kind: "pageTable"; readonly window: number; readonly pages: number }
  | { readonly kind: "recurrent"; readonly growth: Growth } // Zero at position 0, and advanced by each step that is not frozen.
  | { readonly kind: "readback"; readonly source: Resource } // A mappable copy, through which the host reads.
  | { readonly kind: "constant"; readonly value: number } // A uniform, not a constant, so that layers share one pipeline.
  | { readonly kind: "matrix"; readonly part: MatrixPart }
  | { readonly kind: "vector"; readonly weight: Weight }
  | { readonly kind: "rope"; readonly rope: Rope; readonly growth: Growth }
);

/** Identifies a buffer. The kind is part of it, so that no weight's name can collide with one of ours. */
export const keyOf = ({ kind, name }: Resource): string => `${kind} ${name}`;

/** The tokens in a page of the KV cache, and the most that attention reads as one tile. */
export const KEY_TILE = 64;

/** The most rows in a decode step, and the most sequences that generate at once. */
export const MAX_ROWS = 8;
export const MAX_CONCURRENCY = 64;

/** One request's recurrent state, and three snapshots of it. */
const MIN_STATE_SLOTS = 4;

export const state = (name: string, bytes: number): Resource => ({ kind: "state", name, bytes });
export const scratch = (name: string, bytes: number): Resource => ({ kind: "activation", name, bytes });

/** A buffer with `unitBytes` for each row of a decode step, each sequence or each slot of cross attention. */
export const perUnit = (
  pool: "rows" | "sequences" | typeof CROSS_SLOTS,
  name: string,
  unitBytes: number,
): Resource => ({
  ...state(name, unitBytes),
  growth: { pool, unitBytes },
});

/** Where the parts of `Step` in common.wgsl start, in bytes. */
export const STEP_OFFSETS = { tokens: 32, rows: 48, feeds: 48 + 32 * MAX_ROWS };
export const STEP = state("step", STEP_OFFSETS.feeds + 16 * MAX_CONCURRENCY);

/** The ids that a chunk embeds. */
export const tokenIds = ({ chunkTokens }: Pick<Target, "chunkTokens">): Resource =>
  state("tokens", 4 * chunkTokens);

export const tokenTypes = ({ chunkTokens }: Pick<Target, "chunkTokens">): Resource =>
  state("token types", 4 * chunkTokens);

/** For each token of a chunk that is part of an image, the image's last position. */
export const imageEnds = ({ chunkTokens }: Pick<Target, "chunkTokens">): Resource =>
  state("image ends", 4 * chunkTokens);

/** In a packed program, a `Span` for each token: see positions.wgsl. */
export const spans = (target: Pick<Target, "packed" | "chunkTokens">): Resource | undefined =>
  target.packed ? state("spans", 8 * target.chunkTokens) : undefined;

/** The most sequences in a packed run that is pooled. */
export const MAX_SEQUENCES = 256;

/** Where each pooled sequence starts and ends: see pool.wgsl. */
export const SEQUENCES = state("sequences", 8 * MAX_SEQUENCES);

/** The bytes of a tensor for `tokens` tokens. */
export const tensorBytes = ({ rowsPerToken, width }: Tensor, tokens: number): number =>
  tokens * rowsPerToken * quadsOf(width) * 16;

export function activation(tensor: Tensor, target: Target): Resource {
  const bytes = tensorBytes(tensor, target.tokens);
  const pinnedName = target.pinned?.get(tensor);
  return pinnedName ? state(pinnedName, bytes) : scratch(`t${tensor.id}`, bytes);
}

/** One buffer for each read of `source` that may be in flight at once. */
export function readbacks(source: Resource, count = 1): Resource[] {
  const { name, bytes } = source;
  return Array.from({ length: count }, (_, slot) => ({
    kind: "readback",
    name: `${name} ${slot}`,
    bytes,
    source,
  }));
}

export function constant(value: number): Resource {
  return { kind: "constant", name: `constant ${value}`, bytes: 4, value };
}

export function matrix(part: MatrixPart): Resource {
  return { kind: "matrix", name: part.name, bytes: part.bytes, part };
}

/** One layer's recurrent state, in slots of `unitBytes`. */
export function recurrent({ stateId }: { stateId: number }, unitBytes: number): Resource {
  const growth = { pool: "states", unitBytes };
  return { kind: "recurrent", name: `recurrent${stateId}`, bytes: MIN_STATE_SLOTS * unitBytes, growth };
}

/** A gain or bias, as float32. */
export function vector(weight: Weight): Resource {
  return { kind: "vector", name: weight.name, bytes: weight.experts * quadsOf(weight.rows) * 16, weight };
}

/** RoPE's table: for each position the cosines and the sines, and then LongRoPE's if the context reaches those. */
export function ropeTable(given: Rope, { contextLength, chunkTokens }: Target) {
  const long = given.long && given.long.after < contextLength ? given.long : undefined;
  const { magnitude, offset = 0, frequencies } = given;
  const name = `rope ${magnitude} ${offset} ${frequencies} ${long ? `${long.after} ${long.frequencies}` : ""}`;
  const unitBytes = frequencies.length * (long ? 16 : 8);
  const table = { name, unitBytes, rope: { ...given, long } };
  if (given.byRow) return { ...table, kind: "state", bytes: chunkTokens * unitBytes } as const;
  const growth = { pool: "positions", unitBytes };
  return { ...table, kind: "rope", bytes: contextLength * unitBytes, growth } as const;
}

/**
 * For each sequence, the page that holds each 64 positions. Layers with the same window share a table. One sequence
 * needs `pages` at most: its whole context, or its window and a chunk.
 */
export function pageTable(cache: Cache, target: Target): Resource & { kind: "pageTable" } {
  const { contextLength, chunkTokens } = target;
  const window = cache.window && cache.window < contextLength ? cache.window : Infinity;
  const entries = ceilDivide(contextLength, KEY_TILE);
  const pages = Math.min(entries, ceilDivide(window - 1, KEY_TILE) + ceilDivide(chunkTokens, KEY_TILE));
  return {
    ...perUnit("sequences", `pages of window ${window}`, 4 * entries),
    kind: "pageTable",
    window,
    pages,
  };
}

/** The pool of cross attention's caches. A unit, or slot, holds one output of the encoder. */
export const CROSS_SLOTS = "cross slots";

/**
 * One layer's KV cache, laid out [page][position][keys, values][head][size]. Its pool is named after its page
 * table. A packed program has no pages, and needs a layer's keys and values only while that layer runs. Cross
 * attention has slots in place of pages.
 */
export function kvCache(cache: Cache, target: Target): Resource {
  const name = `cache${cache.id}`;
  const positionBytes = 2 * cache.heads * cache.headSize * (target.kvQuantization === "q8" ? 1 : 2);
  if (cache.crossLength) {
    const bytes = roundUp(cache.crossLength, KEY_TILE) * positionBytes;
    return { kind: "cache", name, bytes, growth: { pool: CROSS_SLOTS, unitBytes: bytes } };
  }
  if (target.packed) return scratch(name, roundUp(target.chunkTokens, KEY_TILE) * positionBytes);
  const { name: pool, pages } = pageTable(cache, target);
  const unitBytes = KEY_TILE * positionBytes;
  return { kind: "cache", name, bytes: pages * unitBytes, growth: { pool, unitBytes } };
}
