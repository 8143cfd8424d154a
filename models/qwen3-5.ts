/**
 * Qwen3.5: three Gated DeltaNet layers for each attention layer, which has an output gate and partial RoPE.
 */

import type { Fields } from "../src/fields.ts";
import {
  concatenateRows,
  type Graph,
  type Scope,
  sliceRows,
  type Tensor,
  type Weight,
} from "../src/graph/index.ts";
import { type AttentionConfig, attend, readAttention } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder, readLayerTypes } from "./blocks/decoder.ts";
import { type DeltaNetConfig, deltaNet, readDeltaNet } from "./blocks/delta-net.ts";
import { gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { linear, linearWeights, rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import { readTextModel, withMultimodalRope } from "./blocks/multimodal.ts";

export const QWEN35_DEFAULTS = {
  vocab_size: 248_320,
  hidden_size: 4096,
  intermediate_size: 12_288,
  num_hidden_layers: 32,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  head_dim: 256,
  partial_rotary_factor: 0.25,
  max_position_embeddings: 32_768,
  rms_norm_eps: 1e-6,
  full_attention_interval: 4,
  linear_conv_kernel_dim: 4,
  linear_num_key_heads: 16,
  linear_key_head_dim: 128,
  linear_num_value_heads: 32,
  linear_value_head_dim: 128,
};

export interface Qwen35Config extends DecoderConfig {
  /** For each layer: true for attention, false for Gated DeltaNet. */
  attends: boolean[];
  attention: AttentionConfig;
  deltaNet: DeltaNetConfig;
  feedForward(g: Graph, x: Tensor, block: Scope): Tensor;
}

export function readQwen35Text(file: Fields): Qwen35Config {
  const config = file.withDefaults(QWEN35_DEFAULTS);
  const ffn = readFfn(config);
  return { ...readQwen35Common(config), feedForward: (g, x, block) => gatedFfn(g, x, block, ffn) };
}

export const readQwen35 = readTextModel(withMultimodalRope(readQwen35Text), { tie_word_embeddings: false });

export function readQwen35Common(config: Fields): Omit<Qwen35Config, "feedForward"> {
  return {
    ...readDecoder(config),
    attends: readLayerTypes(
      config,
      { full_attention: true, linear_attention: false },
      (layer) => (layer + 1) % config.count("full_attention_interval", LIMITS.layers) === 0,
    ),
    attention: readAttention(config, { partial: true }),
    deltaNet: readDeltaNet(config),
  };
}

export function qwen35(g: Graph, config: Qwen35Config, root: Scope): Tensor {
  const norm = rmsNorms(g, { epsilon: config.epsilon, addend: 1 });
  return preNormDecoder(g, root, config, {
    norm,
    mixTokens: (x, layer, index) =>
      config.attends[index]
        ? gatedAttention(g, x, layer.at("self_attn"), { ...config.attention, headNorm: norm })
        : deltaNet(g, x, layer.at("linear_attn"), config.deltaNet),
    feedForward: (x, layer) => config.feedForward(g, x, layer.at("mlp")),
  });
}

function gatedAttention(g: Graph, x: Tensor, scope: Scope, config: AttentionConfig): Tensor {
  const { queryHeads, keyHeads, headSize, inputBias } = config;
  const project = (name: string) =>
    linear(g, x, scope.at(name), { width: keyHeads * headSize, bias: inputBias });

  // Each head's query is followed by its gate.
  const both = linearWeights(x, scope.at("q_proj"), { width: 2 * queryHeads * headSize, bias: inputBias });
  const projectHalves = (half: number) => {
    const gather = (weight: Weight) => {
      const rowsOf = (head: number) => sliceRows(weight, (2 * head + half) * headSize, headSize);
      return concatenateRows([
        rowsOf(0),
        ...Array.from({ length: queryHeads - 1 }, (_, head) => rowsOf(head + 1)),
      ]);
    };
    return g.linear(x, gather(both.weight), { bias: both.bias && gather(both.bias) });
  };

  const heads = { query: projectHalves(0), key: project("k_proj"), value: project("v_proj") };
  const gate = projectHalves(1);
  const gated = g.multiply(attend(g, heads, scope, config), g.activate(gate, "sigmoid"));
  return linear(g, gated, scope.at("o_proj"), { width: x.width, bias: config.outputBias });
}
