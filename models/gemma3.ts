/**
 * Gemma 3: a norm on both sides of each block and on each query and key head, GeGLU, and several layers
 * with a window for each that sees everything. The two kinds of layer rotate at different speeds.
 */
import type { Graph, Rope, Scope, Tensor } from "../src/graph/index.ts";
import { attention, type Heads, readHeads, readWindows } from "./blocks/attention.ts";
import { type Config, LIMITS } from "./blocks/config.ts";
import { type DecoderConfig, findDecoder, readDecoder } from "./blocks/decoder.ts";
import { type FfnConfig, gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { readRope } from "./blocks/rope.ts";

const DEFAULTS = {
  vocab_size: 262_208,
  hidden_size: 2304,
  intermediate_size: 9216,
  num_hidden_layers: 26,
  num_attention_heads: 8,
  num_key_value_heads: 4,
  head_dim: 256,
  hidden_activation: "gelu_pytorch_tanh",
  max_position_embeddings: 131_072,
  tie_word_embeddings: true,
  query_pre_attn_scalar: 256,
  sliding_window: 4096,
  sliding_window_pattern: 6,
  rope_theta: 1_000_000,
  rope_local_base_freq: 10_000,
};

interface Gemma3Config extends DecoderConfig {
  attention: Heads & { scale: number };
  windows: (number | undefined)[];
  slidingRope: Rope;
  fullRope: Rope;
  ffn: FfnConfig;
  logitCap?: number;
}

/** `attn_logit_softcapping` is not read: transformers keeps the key from Gemma 2 and never applies it. */
export function readGemma3Text(file: Config): Gemma3Config {
  const config = file.withDefaults(DEFAULTS);
  const heads = readHeads(config);
  const ropes = config.section("rope_parameters");
  const sliding = ropes.section("sliding_attention");
  const full = ropes.section("full_attention").overriddenBy(config.section("rope_scaling"));
  return {
    ...readDecoder(config),
    attention: { ...heads, scale: config.positive("query_pre_attn_scalar") ** -0.5 },
    windows: readWindows(
      config,
      (layer) => (layer + 1) % config.count("sliding_window_pattern", LIMITS.layers) !== 0,
    ),
    slidingRope: readRope(config, heads.headSize, { parameters: sliding, thetaKey: "rope_local_base_freq" }),
    fullRope: readRope(config, heads.headSize, { parameters: full, thetaKey: "rope_theta" }),
    ffn: readFfn(config, { activationKey: "hidden_activation" }),
    logitCap: config.has("final_logit_softcapping") ? config.positive("final_logit_softcapping") : undefined,
  };
}

/** The text model of a multimodal checkpoint. In transformers the wrapper owns the head, and never caps it. */
export function readGemma3(file: Config): Gemma3Config {
  const tied = file.withDefaults(DEFAULTS).flag("tie_word_embeddings");
  return { ...readGemma3Text(file.section("text_config")), tied, logitCap: undefined };
}

export function gemma3(g: Graph, config: Gemma3Config, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, { epsilon: config.epsilon, addend: 1 });

  let x = g.scale(g.embed(embedding), Math.sqrt(config.hiddenSize));
  for (const [index, layer] of model.layers(config.layerCount).entries()) {
    const window = config.windows[index];
    const heads = {
      ...config.attention,
      headNorm: norm,
      window,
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
  const logits = g.linear(norm(x, model.at("norm")), head);
  return config.logitCap ? g.softCap(logits, config.logitCap) : logits;
}
