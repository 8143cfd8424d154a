/** OLMoE: experts in every layer, and one norm across all the query heads and one across the key heads. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attend, projectHeads, readAttention } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { linear, rmsNorms } from "./blocks/layers.ts";

const DEFAULTS = {
  vocab_size: 50_304,
  hidden_size: 2048,
  intermediate_size: 2048,
  num_hidden_layers: 16,
  num_attention_heads: 16,
  max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
  num_experts: 64,
  num_experts_per_tok: 8,
};

interface OlmoeConfig extends DecoderConfig {
  attention: AttentionConfig;
  /** The largest magnitude of a query, key or value. */
  clip?: number;
  moe: ExpertsConfig;
}

export function readOlmoe(file: Fields): OlmoeConfig {
  const config = file.withDefaults(DEFAULTS);
  return {
    ...readDecoder(config),
    attention: readAttention(config),
    clip: config.optionalPositive("clip_qkv"),
    moe: { ...readFfn(config), ...readExpertCounts(config), renormalize: config.flag("norm_topk_prob") },
  };
}

export function olmoe(g: Graph, config: OlmoeConfig, root: Scope): Tensor {
  const norm = rmsNorms(g, config);
  const clip = (x: Tensor) => (config.clip ? g.clamp(x, { min: -config.clip, max: config.clip }) : x);
  return preNormDecoder(g, root, config, {
    norm,
    mixTokens(x, layer) {
      const scope = layer.at("self_attn");
      const { query, key, value } = projectHeads(g, x, scope, config.attention);
      const heads = {
        query: clip(norm(query, scope.at("q_norm"))),
        key: clip(norm(key, scope.at("k_norm"))),
        value: clip(value),
      };
      const attended = attend(g, heads, scope, config.attention);
      return linear(g, attended, scope.at("o_proj"), { width: x.width, bias: config.attention.outputBias });
    },
    feedForward: (x, layer) =>
      mixtureOfExperts(g, x, { block: layer.at("mlp"), router: layer.at("mlp.gate") }, config.moe),
  });
}
