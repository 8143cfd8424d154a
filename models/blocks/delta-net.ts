/** Gated DeltaNet: linear attention, in which each head keeps a small state matrix in place of a KV cache. */

import type { Fields } from "../../src/fields.ts";
import type { Activation, Graph, Scope, Tensor } from "../../src/graph/index.ts";
import { readActivation } from "./feed-forward.ts";
import { convolutionTaps, linear, rmsNorms } from "./layers.ts";
import { LIMITS } from "./limits.ts";

export interface DeltaNetConfig {
  keyHeads: number;
  keySize: number;
  valueHeads: number;
  valueSize: number;
  taps: number;
  activation: Activation;
  epsilon: number;
}

export function deltaNet(g: Graph, x: Tensor, scope: Scope, config: DeltaNetConfig): Tensor {
  const { keySize, valueHeads, valueSize } = config;
  const [keys, values] = [config.keyHeads * keySize, valueHeads * valueSize];
  const project = (name: string, width: number) => linear(g, x, scope.at(name), { width });
  const heads = project("in_proj_qkv", 2 * keys + values);
  const gate = project("in_proj_z", values);
  const strength = project("in_proj_b", valueHeads);
  const decay = project("in_proj_a", valueHeads);

  const taps = convolutionTaps(scope.at("conv1d"), heads.width, config.taps);
  const mixed = g.activate(g.convolve(heads, taps), config.activation);
  const recalled = g.deltaRule({
    query: g.slice(mixed, 0, keys),
    key: g.slice(mixed, keys, keys),
    value: g.slice(mixed, 2 * keys, values),
    decay,
    strength,
    logRate: scope.tensor("A_log", [valueHeads]),
    decayBias: scope.tensor("dt_bias", [valueHeads]),
    keySize,
  });
  const normed = rmsNorms(g, config)(recalled, scope.at("norm"), valueSize);
  return linear(g, g.multiply(normed, g.activate(gate, "silu")), scope.at("out_proj"), { width: x.width });
}

export function readDeltaNet(config: Fields): DeltaNetConfig {
  const valueHeads = config.count("linear_num_value_heads", LIMITS.heads);
  const keyHeads = config.count("linear_num_key_heads", LIMITS.heads);
  if (valueHeads % keyHeads !== 0) {
    throw config.invalid("linear_num_key_heads", `a divisor of the ${valueHeads} value heads`);
  }
  return {
    keyHeads,
    keySize: config.count("linear_key_head_dim", LIMITS.headSize),
    valueHeads,
    valueSize: config.count("linear_value_head_dim", LIMITS.headSize),
    taps: config.count("linear_conv_kernel_dim", LIMITS.taps),
    activation: readActivation(config),
    epsilon: config.positive("rms_norm_eps"),
  };
}
