/**
 * Gemma 2: a norm on both sides of each block, GeGLU, soft caps on the scores and the logits, and a window
 * on every other layer.
 */

import type { Fields } from "../src/fields.ts";
import type { Graph, Rope, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readHeads, readWindows } from "./blocks/attention.ts";
import { type DecoderConfig, findDecoder, readDecoder } from "./blocks/decoder.ts";
import { type FfnConfig, gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { readRope } from "./blocks/rope.ts";

export const GEMMA_DEFAULTS = {
  hidden_size: 2304,
  intermediate_size: 9216,
  num_hidden_layers: 26,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  hidden_activation: "gelu_pytorch_tanh",
  tie_word_embeddings: true,
  query_pre_attn_scalar: 256,
  sliding_window: 4096,
};

const DEFAULTS = {
  ...GEMMA_DEFAULTS,
  vocab_size: 256_000,
  max_position_embeddings: 8192,
  attn_logit_softcapping: 50,
  final_logit_softcapping: 30,
};

export interface GemmaConfig extends DecoderConfig {
  attention: AttentionConfig;
  windows: (number | undefined)[];
  slidingRope: Rope;
  fullRope: Rope;
  normalizeHeads?: boolean;
  ffn: FfnConfig;
  logitCap?: number;
  /** EmbeddingGemma is an encoder, and has no head. */
  bidirectional?: boolean;
}

export function readGemma2(file: Fields): GemmaConfig {
  const config = file.withDefaults(DEFAULTS);
  const common = readGemmaCommon(config);
  const rope = readRope(config, common.attention.headSize);
  return {
    ...common,
    attention: { ...common.attention, softCap: config.optionalPositive("attn_logit_softcapping") },
    windows: readWindows(config, (layer) => layer % 2 === 0),
    slidingRope: rope,
    fullRope: rope,
  };
}

export function readGemmaCommon(config: Fields): Omit<GemmaConfig, "windows" | "slidingRope" | "fullRope"> {
  return {
    ...readDecoder(config),
    attention: { ...readHeads(config), scale: config.positive("query_pre_attn_scalar") ** -0.5 },
    ffn: readFfn(config, { activationKey: "hidden_activation" }),
    logitCap: config.optionalPositive("final_logit_softcapping"),
  };
}

export function gemma(g: Graph, config: GemmaConfig, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, { epsilon: config.epsilon, addend: 1 });

  let x = g.scale(g.embed(embedding), Math.sqrt(config.hiddenSize));
  for (const [index, layer] of model.layers(config.layerCount).entries()) {
    const window = config.windows[index];
    const heads = {
      ...config.attention,
      headNorm: config.normalizeHeads ? norm : undefined,
      window,
      bidirectional: config.bidirectional,
      rope: window ? config.slidingRope : config.fullRope,
    };
    const attended = attention(g, norm(x, layer.at("input_layernorm")), layer.at("self_attn"), heads);
    x = g.add(x, norm(attended, layer.at("post_attention_layernorm")));
    const transformed = gatedFfn(
      g,
      norm(x, layer.at("pre_feedforward_layernorm")),
      layer.at("mlp"),
      config.ffn,
    );
    x = g.add(x, norm(transformed, layer.at("post_feedforward_layernorm")));
  }
  x = norm(x, model.at("norm"));
  if (config.bidirectional) return x;
  const logits = g.linear(x, head);
  return config.logitCap ? g.softCap(logits, config.logitCap) : logits;
}
