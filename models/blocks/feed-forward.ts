/** The gated feed-forward network: SwiGLU or GeGLU, by its activation. */

import type { Fields } from "../../src/fields.ts";
import type { Activation, Graph, Scope, Tensor } from "../../src/graph/index.ts";
import { linear } from "./layers.ts";
import { LIMITS } from "./limits.ts";

/** transformers has several names for each function. Its plain "gelu" is the erf form. */
const ACTIVATIONS: Record<string, Activation> = {
  silu: "silu",
  swish: "silu",
  gelu: "gelu",
  gelu_pytorch_tanh: "geluTanh",
  gelu_new: "geluTanh",
  gelu_fast: "geluTanh",
  relu: "relu",
};

/** The names of the three matrices: NAMED in most families, NUMBERED in Mixtral and LFM. */
const NAMED = { gate: "gate_proj", up: "up_proj", down: "down_proj" };
const NUMBERED = { gate: "w1", up: "w3", down: "w2" };

export function ffnNames(scope: Scope): typeof NAMED {
  return scope.has(`${NUMBERED.gate}.weight`) ? NUMBERED : NAMED;
}

export interface FfnConfig {
  width: number;
  activation: Activation;
  bias?: boolean;
}

export function gatedFfn(g: Graph, x: Tensor, scope: Scope, { width, activation, bias }: FfnConfig): Tensor {
  const names = ffnNames(scope);
  const gate = linear(g, x, scope.at(names.gate), { width, bias });
  const up = linear(g, x, scope.at(names.up), { width, bias });
  const hidden = g.multiply(g.activate(gate, activation), up);
  return linear(g, hidden, scope.at(names.down), { width: x.width, bias });
}

export function readFfn(
  config: Fields,
  { widthKey = "intermediate_size", activationKey = "hidden_act" } = {},
): FfnConfig {
  return { width: config.count(widthKey, LIMITS.width), activation: readActivation(config, activationKey) };
}

export function readActivation(config: Fields, key = "hidden_act"): Activation {
  return config.withDefaults({ hidden_act: "silu" }).choice(key, ACTIVATIONS);
}
