/** A mixture of experts: a router sends each token through a few of many gated feed-forward networks. */

import type { Fields } from "../../src/fields.ts";
import {
  type Graph,
  type Scope,
  sliceRows,
  stackExperts,
  type Tensor,
  type Weight,
} from "../../src/graph/index.ts";
import { type FfnConfig, ffnNames } from "./feed-forward.ts";
import { linearWeights } from "./layers.ts";
import { LIMITS } from "./limits.ts";

/** The names of stacked experts: as transformers 5 holds them in memory, and as Granite publishes them. */
const STACKS = [
  { gateUp: "experts.gate_up_proj", down: "experts.down_proj" },
  { gateUp: "input_linear.weight", down: "output_linear.weight" },
];

export interface ExpertCounts {
  experts: number;
  expertsPerToken: number;
}

export interface ExpertsConfig extends ExpertCounts, Omit<FfnConfig, "bias"> {
  /** Whether the chosen experts' probabilities are rescaled to sum to one. */
  renormalize: boolean;
  /** Qwen3-VL publishes its stacks as [experts, inputs, outputs]. As in transformers, their shapes tell. */
  mayBeTransposed?: boolean;
}

export function mixtureOfExperts(
  g: Graph,
  x: Tensor,
  { block, router }: { block: Scope; router: Scope },
  config: ExpertsConfig,
): Tensor {
  const logits = routerLogits(g, x, router, config);
  const routing = g.route(logits, { count: config.expertsPerToken, renormalize: config.renormalize });
  return routedExperts(g, x, { block, routing }, config);
}

export function routerLogits(
  g: Graph,
  x: Tensor,
  router: Scope,
  config: { experts: number; bias?: boolean },
): Tensor {
  const { weight, bias } = linearWeights(x, router, { width: config.experts, bias: config.bias });
  // Quantising the router would send tokens to other experts, and it is too small to save much.
  return g.linear(x, { ...weight, exact: true }, { bias });
}

/** The weighted sum of the experts that `routing` chose. */
export function routedExperts(
  g: Graph,
  x: Tensor,
  { block, routing }: { block: Scope; routing: Tensor },
  config: ExpertsConfig,
): Tensor {
  const weights = expertWeights(block, x.width, config);
  const gate = g.linear(x, weights.gate, { routing });
  const up = g.linear(x, weights.up, { routing });
  const hidden = g.multiply(g.activate(gate, config.activation), up);
  return g.mix(g.linear(hidden, weights.down, { routing }), routing);
}

/** transformers has two keys for the number of experts, and in some families swaps them when it saves. */
export function readExpertCounts(config: Fields): ExpertCounts {
  const experts = config.count(
    config.has("num_local_experts") ? "num_local_experts" : "num_experts",
    LIMITS.experts,
  );
  return { experts, expertsPerToken: config.count("num_experts_per_tok", experts) };
}

/** A checkpoint stacks its experts, with gate above up in one tensor, or stores them one by one. */
function expertWeights(
  block: Scope,
  hiddenSize: number,
  { experts, width, mayBeTransposed }: ExpertsConfig,
): Record<"gate" | "up" | "down", Weight> {
  const stack = STACKS.find(({ gateUp, down }) => block.has(gateUp) || block.has(down));
  if (stack) {
    const take = (name: string, rows: number, columns: number) => {
      const transposed = mayBeTransposed && block.shapeOf(name)?.[1] !== rows;
      return block.tensor(name, [experts, rows, columns], { transposed });
    };
    const gateUp = take(stack.gateUp, 2 * width, hiddenSize);
    const down = take(stack.down, hiddenSize, width);
    return { gate: sliceRows(gateUp, 0, width), up: sliceRows(gateUp, width, width), down };
  }

  const scopes = Array.from({ length: experts }, (_, expert) => block.at("experts").at(expert));
  const names = ffnNames(block.at("experts.0"));
  const gather = (name: string, ...shape: number[]) =>
    stackExperts(scopes.map((expert) => expert.at(name).weight(...shape)));
  return {
    gate: gather(names.gate, width, hiddenSize),
    up: gather(names.up, width, hiddenSize),
    down: gather(names.down, hiddenSize, width),
  };
}
