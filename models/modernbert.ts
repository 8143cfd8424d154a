/**
 * ModernBERT: a pre-norm encoder with RoPE and GeGLU. Most layers attend within a window on both sides, and they
 * rotate with another base than the global layers.
 */
import type { Fields } from "../src/fields.ts";
import type { Activation, Graph, Rope, Scope, Tensor } from "../src/graph/index.ts";
import { attend, type Heads, readHeads } from "./blocks/attention.ts";
import type { ClassifierInput } from "./blocks/classifier.ts";
import { readLayerTypes } from "./blocks/decoder.ts";
import { type FfnConfig, readActivation, readFfn } from "./blocks/feed-forward.ts";
import { fusedGatedFfn, splitHeads } from "./blocks/fused.ts";
import { linear } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import { readRope } from "./blocks/rope.ts";

const DEFAULTS = {
  vocab_size: 50_368,
  hidden_size: 768,
  intermediate_size: 1152,
  num_hidden_layers: 22,
  num_attention_heads: 12,
  hidden_activation: "gelu",
  max_position_embeddings: 8192,
  norm_eps: 1e-5,
  local_attention: 128,
  global_attn_every_n_layers: 3,
  global_rope_theta: 160_000,
  local_rope_theta: 10_000,
  classifier_pooling: "cls",
  classifier_activation: "gelu",
};

interface ModernBertConfig {
  vocabularySize: number;
  hiddenSize: number;
  maxPositions: number;
  heads: Heads;
  layers: { rope: Rope; window?: number }[];
  ffn: FfnConfig;
  epsilon: number;
  normBias: boolean;
  /** Read only for a classifier, since embedders carry these keys too. */
  readHead(): { pooling: "cls" | "mean"; activation: Activation; bias: boolean };
}

export function readModernBert(file: Fields): ModernBertConfig {
  const config = file.withDefaults(DEFAULTS);
  const heads = readHeads(config);
  const ropeOf = (type: string, thetaKey: string) => {
    const parameters = config
      .section("rope_parameters")
      .section(type)
      .overriddenBy(config.section("rope_scaling"));
    return readRope(config, heads.headSize, { parameters, thetaKey });
  };
  const full = { rope: ropeOf("full_attention", "global_rope_theta") };
  // `local_attention` spans both sides of the query. A window counts one side, and the query itself.
  const window = Math.floor(config.count("local_attention", LIMITS.positions) / 2) + 1;
  const localThetaKey = config.has("local_rope_theta") ? "local_rope_theta" : "global_rope_theta";
  const sliding = { rope: ropeOf("sliding_attention", localThetaKey), window };
  return {
    vocabularySize: config.count("vocab_size", LIMITS.vocabulary),
    hiddenSize: config.count("hidden_size", LIMITS.width),
    maxPositions: config.count("max_position_embeddings", LIMITS.positions),
    heads,
    layers: readLayerTypes(config, { full_attention: full, sliding_attention: sliding }, (layer) =>
      layer % config.count("global_attn_every_n_layers", LIMITS.layers) === 0 ? full : sliding,
    ),
    ffn: { ...readFfn(config, { activationKey: "hidden_activation" }), bias: config.flag("mlp_bias") },
    epsilon: config.positive("norm_eps"),
    normBias: config.flag("norm_bias"),
    readHead: () => ({
      pooling: config.choice("classifier_pooling", { cls: "cls", mean: "mean" } as const),
      activation: readActivation(config, "classifier_activation"),
      bias: config.flag("classifier_bias"),
    }),
  };
}

function layerNorms(g: Graph, { hiddenSize, normBias, epsilon }: ModernBertConfig) {
  return (x: Tensor, scope: Scope) =>
    g.layerNorm(x, {
      gain: scope.weight(hiddenSize),
      bias: normBias ? scope.bias(hiddenSize) : undefined,
      epsilon,
    });
}

export function encode(g: Graph, config: ModernBertConfig, root: Scope): Tensor {
  const { hiddenSize, heads, ffn } = config;
  const model = root.has("final_norm.weight") ? root : root.at("model");
  const norm = layerNorms(g, config);

  let x = g.embed(model.at("embeddings.tok_embeddings").weight(config.vocabularySize, hiddenSize));
  x = norm(x, model.at("embeddings.norm"));
  for (const [index, positions] of config.layers.entries()) {
    const layer = model.at("layers").at(index);
    // The first layer's input has just been normalised.
    const projections = splitHeads(
      g,
      index === 0 ? x : norm(x, layer.at("attn_norm")),
      layer.at("attn.Wqkv"),
      heads,
    );
    const attended = attend(g, projections, layer, { ...heads, ...positions, bidirectional: true });
    x = g.add(x, linear(g, attended, layer.at("attn.Wo"), { width: hiddenSize, bias: heads.outputBias }));
    const scopes = { gateUp: layer.at("mlp.Wi"), down: layer.at("mlp.Wo") };
    x = g.add(x, fusedGatedFfn(g, norm(x, layer.at("mlp_norm")), scopes, ffn));
  }
  return norm(x, model.at("final_norm"));
}

export function classify(
  g: Graph,
  config: ModernBertConfig,
  root: Scope,
  { hiddenStates, labelCount }: ClassifierInput,
): Tensor {
  const { pooling, activation, bias } = config.readHead();
  const dense = linear(g, g.pool(hiddenStates, [pooling]), root.at("head.dense"), {
    width: config.hiddenSize,
    bias,
  });
  const normed = layerNorms(g, config)(g.activate(dense, activation), root.at("head.norm"));
  return linear(g, normed, root.at("classifier"), { width: labelCount, bias: true });
}
