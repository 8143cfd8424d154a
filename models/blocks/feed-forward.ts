/** The gated feed-forward network: SwiGLU or GeGLU, by its activation. */
import type { Activation, Graph, Scope, Tensor } from "../../src/graph/index.ts";
import { type Config, LIMITS } from "./config.ts";
import { linear } from "./layers.ts";

/** transformers has several names for each function. Its plain "gelu" is the erf form, which differs. */
const ACTIVATIONS: Record<string, Activation> = {
  silu: "silu",
  swish: "silu",
  gelu_pytorch_tanh: "geluTanh",
  gelu_new: "geluTanh",
  gelu_fast: "geluTanh",
};

export interface FfnConfig {
  width: number;
  activation: Activation;
  bias?: boolean;
}

export function gatedFfn(g: Graph, x: Tensor, scope: Scope, { width, activation, bias }: FfnConfig): Tensor {
  const gate = linear(g, x, scope.at("gate_proj"), { width, bias });
  const up = linear(g, x, scope.at("up_proj"), { width, bias });
  return linear(g, g.multiply(g.activate(gate, activation), up), scope.at("down_proj"), {
    width: x.width,
    bias,
  });
}

export function readFfn(
  config: Config,
  { widthKey = "intermediate_size", activationKey = "hidden_act" } = {},
): FfnConfig {
  return {
    width: config.count(widthKey, LIMITS.width),
    activation: config.withDefaults({ hidden_act: "silu" }).choice(activationKey, ACTIVATIONS),
  };
}
