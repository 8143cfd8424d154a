/** Qwen3 MoE: Qwen3 with a mixture of experts in place of the feed-forward network, in some layers or all. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readAttention, readWindow } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { type FfnConfig, gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";

const DEFAULTS = {
  vocab_size: 151_936,
  hidden_size: 2048,
  intermediate_size: 6144,
  num_hidden_layers: 24,
  num_attention_heads: 32,
  num_key_value_heads: 4,
  max_position_embeddings: 32_768,
  sliding_window: 4096,
  decoder_sparse_step: 1,
  moe_intermediate_size: 768,
  num_experts: 128,
  num_experts_per_tok: 8,
};

export interface Qwen3MoeConfig extends DecoderConfig {
  attention: AttentionConfig;
  ffn: FfnConfig;
  moe: ExpertsConfig;
  isSparse(layer: number): boolean;
}

export function readQwen3Moe(file: Fields): Qwen3MoeConfig {
  const config = file.withDefaults(DEFAULTS);
  const window = config.flag("use_sliding_window") ? readWindow(config) : undefined;
  const sparseStep = config.count("decoder_sparse_step", LIMITS.layers);
  const denseLayers = config.list("mlp_only_layers", (layers, index) =>
    layers.count(index, LIMITS.layers, 0),
  );
  return {
    ...readDecoder(config),
    attention: { ...readAttention(config), window },
    ffn: readFfn(config),
    moe: {
      ...readFfn(config, { widthKey: "moe_intermediate_size" }),
      ...readExpertCounts(config),
      renormalize: config.flag("norm_topk_prob"),
    },
    isSparse: (layer) => (layer + 1) % sparseStep === 0 && !denseLayers.includes(layer),
  };
}

export function qwen3Moe(g: Graph, config: Qwen3MoeConfig, root: Scope): Tensor {
  const norm = rmsNorms(g, config);
  return preNormDecoder(g, root, config, {
    norm,
    mixTokens: (x, layer) => attention(g, x, layer.at("self_attn"), { ...config.attention, headNorm: norm }),
    feedForward: (x, layer, index) =>
      config.isSparse(index)
        ? mixtureOfExperts(g, x, { block: layer.at("mlp"), router: layer.at("mlp.gate") }, config.moe)
        : gatedFfn(g, x, layer.at("mlp"), config.ffn),
  });
}
