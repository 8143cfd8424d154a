/** Compiles a graph that runs whole sequences, many to a pass, and keeps nothing from one pass to the next. */

import { roundUp } from "../../kernels/arithmetic.ts";
import type { Launch } from "../../kernels/launch.ts";
import { KEY_TILE } from "../../kernels/resources.ts";
import type { Target } from "../../kernels/target.ts";
import type { Operation, Tensor } from "../graph/operations.ts";
import { type CompiledBase, type CompileOptions, programSizes, resourcesOf } from "./compile.ts";
import { chunkRules, fuse, RULE_NAMES } from "./fuse.ts";
import { plan } from "./plan.ts";
import { prune } from "./prune.ts";
import { select } from "./select.ts";

export function packedOperations(
  operations: readonly Operation[],
  results: readonly Tensor[],
  { rules = RULE_NAMES }: Pick<CompileOptions, "rules">,
): Operation[] {
  return prune(fuse(operations, results, chunkRules(rules)), results);
}

interface PackedGraph {
  readonly operations: readonly Operation[];
  readonly result: Tensor;
  /** The launches that take the result out of the pool. */
  finish(target: Target): Launch[];
}

export function compilePacked(
  { operations, result, finish }: PackedGraph,
  options: CompileOptions,
): Omit<CompiledBase, "results"> {
  // A sequence cannot be split, since its first token may look at its last.
  const chunkTokens = Math.max(options.chunkTokens, roundUp(options.contextLength, KEY_TILE));
  const target: Target = { ...options, packed: true, chunkTokens, tokens: chunkTokens };
  const fused = packedOperations(operations, [result], options);
  const sizes = programSizes(chunkTokens);
  const programs = plan(
    sizes.map((tokens) => [...select(fused, { ...target, tokens }), ...finish({ ...target, tokens })]),
  );
  return {
    target,
    prefill: sizes.map((tokens, index) => ({ tokens, launches: programs[index] ?? [] })),
    resources: resourcesOf(programs.flat()),
  };
}
