/** Llama, and the many models that share its shape, such as SmolLM2: the decoder that the others vary. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readAttention } from "./blocks/attention.ts";
import { type DecoderConfig, findDecoder, readDecoder } from "./blocks/decoder.ts";
import { type FfnConfig, gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";

export const LLAMA_DEFAULTS = {
  vocab_size: 32_000,
  hidden_size: 4096,
  intermediate_size: 11_008,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  max_position_embeddings: 2048,
};

export interface LlamaConfig extends DecoderConfig {
  attention: AttentionConfig;
  ffn: FfnConfig;
  /** Each layer's sliding window. Llama itself has none. */
  windows?: (number | undefined)[];
  /** Whether each layer has RoPE. In Llama itself, all do. */
  rotates?: boolean[];
  normalizeHeads?: boolean;
}

export function readLlama(file: Fields): LlamaConfig {
  const config = file.withDefaults(LLAMA_DEFAULTS);
  return {
    ...readDecoder(config),
    attention: readAttention(config),
    ffn: { ...readFfn(config), bias: config.flag("mlp_bias") },
  };
}

export function llama(g: Graph, config: LlamaConfig, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, config);
  const headNorm = config.normalizeHeads ? norm : undefined;

  let x = g.embed(embedding);
  for (const [index, layer] of model.layers(config.layerCount).entries()) {
    const rope = config.rotates?.[index] === false ? undefined : config.attention.rope;
    const heads = { ...config.attention, headNorm, rope, window: config.windows?.[index] };
    x = g.add(x, attention(g, norm(x, layer.at("input_layernorm")), layer.at("self_attn"), heads));
    x = g.add(x, gatedFfn(g, norm(x, layer.at("post_attention_layernorm")), layer.at("mlp"), config.ffn));
  }
  return g.linear(norm(x, model.at("norm")), head);
}
