/** Fusion: an ordered list of rules, each of which folds neighbouring operations into one. */
import type { Operation, Tensor } from "../graph/operations.ts";
import { Rewriter } from "./rewriter.ts";
import { heads, storeInAttention } from "./rules/attention.ts";
import { activation, chain, factor, residual, scale } from "./rules/elementwise.ts";
import { glu, mix, multiplier, norm, postNorm, sharedInput } from "./rules/linear.ts";
import { convolution, deltaRule, gatedNorm } from "./rules/recurrent.ts";

/** In order: each rule may assume that none after it has run. */
const RULES = {
  glu,
  sharedInput,
  norm,
  mix,
  activation,
  convolution,
  deltaRule,
  gatedNorm,
  multiplier,
  scale,
  residual,
  factor,
  heads,
  storeInAttention,
  postNorm,
  chain,
};

/** These rules hold for one token only, and join no weights. */
const DECODE_RULES: readonly RuleName[] = ["storeInAttention", "postNorm"];

export type RuleName = keyof typeof RULES;

export const RULE_NAMES = Object.keys(RULES) as RuleName[];

/** Those of `rules` that hold for a chunk of tokens too. */
export const chunkRules = (rules: readonly RuleName[]): RuleName[] =>
  rules.filter((name) => !DECODE_RULES.includes(name));

export function fuse(
  operations: readonly Operation[],
  results: readonly Tensor[],
  rules: readonly RuleName[],
): Operation[] {
  const graph = new Rewriter(operations, results);
  for (const name of RULE_NAMES.filter((name) => rules.includes(name))) {
    for (const operation of graph.operations) {
      if (graph.has(operation)) RULES[name](operation, graph);
    }
  }
  return graph.operations;
}
