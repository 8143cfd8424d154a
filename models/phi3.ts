/** Phi-3 and Phi-4: Llama with fused QKV and gate-up matrices, LongRoPE, and optionally partial RoPE. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attend, readAttention, readWindow } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder } from "./blocks/decoder.ts";
import { type FfnConfig, readFfn } from "./blocks/feed-forward.ts";
import { fusedGatedFfn, splitHeads } from "./blocks/fused.ts";
import { linear, rmsNorms } from "./blocks/layers.ts";
import { ropeParameters } from "./blocks/rope.ts";

const DEFAULTS = {
  vocab_size: 32_064,
  hidden_size: 3072,
  intermediate_size: 8192,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  max_position_embeddings: 4096,
  original_max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
};

/** What the first releases called longrope. */
const OLD_ROPE_NAMES = ["su", "yarn"];

interface Phi3Config extends DecoderConfig {
  attention: AttentionConfig;
  ffn: FfnConfig;
}

export function readPhi3(file: Fields): Phi3Config {
  const config = file.withDefaults(DEFAULTS);
  const rope = ropeParameters(config);
  const hasOldName = OLD_ROPE_NAMES.some((name) => rope.is("rope_type", name) || rope.is("type", name));
  const parameters = hasOldName ? rope.with({ rope_type: "longrope" }) : rope;
  const heads = readAttention(config, { parameters, partial: true });
  return {
    ...readDecoder(config),
    attention: { ...heads, inputBias: false, window: readWindow(config) },
    ffn: readFfn(config),
  };
}

export function phi3(g: Graph, config: Phi3Config, root: Scope): Tensor {
  return preNormDecoder(g, root, config, {
    norm: rmsNorms(g, config),
    mixTokens(x, layer) {
      const scope = layer.at("self_attn");
      const heads = splitHeads(g, x, scope.at("qkv_proj"), config.attention);
      return linear(g, attend(g, heads, scope, config.attention), scope.at("o_proj"), { width: x.width });
    },
    feedForward(x, layer) {
      const scopes = { gateUp: layer.at("mlp.gate_up_proj"), down: layer.at("mlp.down_proj") };
      return fusedGatedFfn(g, x, scopes, config.ffn);
    },
  });
}
