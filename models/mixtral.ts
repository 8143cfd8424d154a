/** Mixtral: Mistral with a mixture of experts in every layer. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readAttention, readWindow } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { MISTRAL_DEFAULTS } from "./mistral.ts";

const DEFAULTS = {
  ...MISTRAL_DEFAULTS,
  rms_norm_eps: 1e-5,
  rope_theta: 1_000_000,
  num_local_experts: 8,
  num_experts_per_tok: 2,
};

interface MixtralConfig extends DecoderConfig {
  attention: AttentionConfig;
  moe: ExpertsConfig;
}

export function readMixtral(file: Fields): MixtralConfig {
  const config = file.withDefaults(DEFAULTS);
  return {
    ...readDecoder(config),
    attention: { ...readAttention(config), inputBias: false, outputBias: false, window: readWindow(config) },
    moe: { ...readFfn(config), ...readExpertCounts(config), renormalize: true },
  };
}

export function mixtral(g: Graph, config: MixtralConfig, root: Scope): Tensor {
  return preNormDecoder(g, root, config, {
    norm: rmsNorms(g, config),
    mixTokens: (x, layer) => attention(g, x, layer.at("self_attn"), config.attention),
    feedForward(x, layer) {
      // transformers 5 renames the block when it saves the experts stacked.
      const block = layer.at(layer.has("mlp.gate.weight") ? "mlp" : "block_sparse_moe");
      return mixtureOfExperts(g, x, { block, router: block.at("gate") }, config.moe);
    },
  });
}
