import type { Tensor } from "../../src/graph/operations.ts";
import { ceilDivide, quadsOf } from "../arithmetic.ts";
import type { Launch } from "../launch.ts";
import { activation, type Resource, spans, state } from "../resources.ts";
import { shader } from "../shared/fragments.ts";
import positions from "../shared/positions.wgsl?raw";
import type { Target } from "../target.ts";
import source from "./pool.wgsl?raw";

const THREADS = 64;

/** The most sequences that one run pools. */
export const MAX_SEQUENCES = 256;

/** By sentence-transformers' names. The weighted mean weighs each token by its position, counted from one. */
export type PoolingMode = "cls" | "max" | "mean" | "mean_sqrt_len_tokens" | "weightedmean" | "lasttoken";

/** A row for each sequence, which holds the result of each mode in turn. */
export function pooledRows(input: Tensor, modes: readonly PoolingMode[]): Resource {
  return state("pooled", MAX_SEQUENCES * modes.length * quadsOf(input.width) * 16);
}

export function pool(input: Tensor, modes: readonly PoolingMode[], target: Target): Launch[] {
  const quads = quadsOf(input.width);
  return modes.map((mode, part) => ({
    name: `pool ${mode} ${input.width}`,
    shader: shader([positions, source], {
      THREADS,
      QUADS: quads,
      PART: part,
      PARTS: modes.length,
      ONLY_FIRST: mode === "cls",
      ONLY_LAST: mode === "lasttoken",
      MAXIMUM: mode === "max",
      WEIGHTED: mode === "weightedmean",
      BY_ROOT: mode === "mean_sqrt_len_tokens",
    }),
    bindings: { spans: spans(target), input: activation(input, target), output: pooledRows(input, modes) },
    grid: ({ tokens }) => [ceilDivide(quads, THREADS), tokens],
  }));
}
