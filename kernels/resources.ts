/** The buffers that launches bind, as descriptions. Equal names mean the same buffer. */
import type { Cache, Rope, Tensor } from "../src/graph/operations.ts";
import type { Weight } from "../src/graph/weight.ts";
import { quadsOf, roundUp } from "./arithmetic.ts";
import type { MatrixPart } from "./formats/matrix.ts";
import type { Target } from "./target.ts";

export type Resource = { readonly name: string; readonly bytes: number } & (
  | { readonly kind: "activation" } // Lives within one run; the planner puts it in the pool.
  | { readonly kind: "state" } // Lives as long as the model.
  | { readonly kind: "cache"; readonly slots: number; readonly window?: number }
  | { readonly kind: "recurrent" } // Zeros at position 0, advanced by each step not frozen. No rewind.
  | { readonly kind: "constant"; readonly value: number } // Spares a shader a constant, so that it can be shared.
  | { readonly kind: "matrix"; readonly part: MatrixPart }
  | { readonly kind: "vector"; readonly weight: Weight }
  | { readonly kind: "rope"; readonly rope: Rope; readonly positions: number }
);

/** Attention reads aligned tiles of this many keys, which must not straddle the end of a ring. */
export const KEY_TILE = 64;

export const state = (name: string, bytes: number): Resource => ({ kind: "state", name, bytes });
export const scratch = (name: string, bytes: number): Resource => ({ kind: "activation", name, bytes });

/** The `Step` that kernels read. */
export const STEP = state("step", 16);

/** The ids that a run embeds. */
export const tokenIds = ({ chunkTokens }: Target): Resource => state("tokens", 4 * chunkTokens);

/** In a packed program, a `Span` for each token: see positions.wgsl. */
export const spans = ({ packed, chunkTokens }: Target): Resource | undefined =>
  packed ? state("spans", 16 * chunkTokens) : undefined;

export function activation(tensor: Tensor, target: Target): Resource {
  const bytes = target.tokens * tensor.rowsPerToken * quadsOf(tensor.width) * 16;
  const pinnedName = target.pinned?.get(tensor);
  return pinnedName ? state(pinnedName, bytes) : scratch(`t${tensor.id}`, bytes);
}

export function constant(value: number): Resource {
  return { kind: "constant", name: `constant ${value}`, bytes: 4, value };
}

export function matrix(part: MatrixPart): Resource {
  return { kind: "matrix", name: part.name, bytes: part.bytes, part };
}

export function recurrent({ stateId }: { stateId: number }, bytes: number): Resource {
  return { kind: "recurrent", name: `recurrent${stateId}`, bytes };
}

/** A gain or bias, as float32. */
export function vector(weight: Weight): Resource {
  return { kind: "vector", name: weight.name, bytes: weight.experts * quadsOf(weight.rows) * 16, weight };
}

/** For each position, the cosines and then the sines. */
export function ropeTable(rope: Rope, { contextLength }: Target): Resource {
  const name = `rope ${rope.magnitude} ${rope.offset ?? 0} ${rope.frequencies.join()} ${rope.long?.frequencies.join() ?? ""}`;
  return {
    kind: "rope",
    name,
    bytes: contextLength * rope.frequencies.length * 8,
    rope,
    positions: contextLength,
  };
}

/**
 * Laid out [slot][keys, values][head][size], with position `p` in slot `p % slots`. A sliding
 * window's ring also holds a whole chunk, so that the chunk's last key cannot evict what its first query
 * needs. A packed program needs a layer's keys and values only while that layer runs.
 */
export function kvCache(
  { id, heads, headSize, window }: Cache,
  target: Target,
): Resource & { slots: number } {
  const { packed, contextLength, chunkTokens } = target;
  const positions = packed ? chunkTokens : Math.min(contextLength, (window ?? Infinity) + chunkTokens);
  const slots = roundUp(positions, KEY_TILE);
  const valueBytes = target.kvQuantization === "q8" ? 1 : 2;
  const buffer = { name: `cache${id}`, bytes: 2 * slots * heads * headSize * valueBytes, slots };
  return packed ? { kind: "activation", ...buffer } : { kind: "cache", ...buffer, window };
}
