/**
 * Gemma 4: Gemma 3 with larger heads in its full-attention layers. The small models have per-layer embeddings, and
 * their last layers share earlier layers' KV caches. A large one runs experts beside its feed-forward network.
 */
import { filled, type Graph, type Scope, type Tensor } from "../src/graph/index.ts";
import { findDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, routedExperts, routerLogits } from "./blocks/experts.ts";
import { gatedFfn } from "./blocks/feed-forward.ts";
import { linear, rmsNorms } from "./blocks/layers.ts";
import type { Gemma4Attention, Gemma4Config } from "./gemma4-config.ts";

export function gemma4(g: Graph, config: Gemma4Config, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, config);
  const attention = sharingAttention(g, config);

  let x = g.scale(g.embed(embedding), Math.sqrt(config.hiddenSize));
  const inputOf = perLayerInputs(g, x, model, config);
  for (const [index, { attention: heads, ffn }] of config.layers.entries()) {
    const layer = model.at("layers").at(index);
    const attended = attention(norm(x, layer.at("input_layernorm")), layer.at("self_attn"), heads);
    x = g.add(x, norm(attended, layer.at("post_attention_layernorm")));

    let transformed = gatedFfn(g, norm(x, layer.at("pre_feedforward_layernorm")), layer.at("mlp"), ffn);
    if (config.moe) {
      const dense = norm(transformed, layer.at("post_feedforward_layernorm_1"));
      const sparse = experts(g, x, layer, { ...config.moe, epsilon: config.epsilon });
      transformed = g.add(dense, norm(sparse, layer.at("post_feedforward_layernorm_2")));
    }
    x = g.add(x, norm(transformed, layer.at("post_feedforward_layernorm")));

    if (inputOf) {
      const input = inputOf(index);
      const gate = linear(g, x, layer.at("per_layer_input_gate"), { width: input.width });
      const gated = g.multiply(g.activate(gate, ffn.activation), input);
      const projected = linear(g, gated, layer.at("per_layer_projection"), { width: x.width });
      x = g.add(x, norm(projected, layer.at("post_per_layer_input_norm")));
    }
    x = g.multiply(x, layer.tensor("layer_scalar", [1]));
  }
  const logits = g.linear(norm(x, model.at("norm")), head);
  return config.logitCap ? g.softCap(logits, config.logitCap) : logits;
}

/** Per-layer embeddings: a token's row of a second table plus a projection of its embedding, sliced by layer. */
function perLayerInputs(g: Graph, embedded: Tensor, model: Scope, config: Gemma4Config) {
  if (!config.perLayerInput) return undefined;
  const { vocabularySize, width } = config.perLayerInput;
  const total = config.layerCount * width;
  const table = model.at("embed_tokens_per_layer").weight(vocabularySize, total);
  const own = g.scale(g.embed(table), Math.sqrt(width / 2));
  const projected = linear(g, embedded, model.at("per_layer_model_projection"), { width: total });
  const scaled = g.scale(projected, config.hiddenSize ** -0.5);
  const normed = rmsNorms(g, config)(scaled, model.at("per_layer_projection_norm"), width);
  const inputs = g.add(own, g.scale(normed, Math.SQRT1_2));
  return (layer: number) => g.slice(inputs, layer * width, width);
}

/** Attention that remembers the last keys and values of each type of layer, for the layers that borrow them. */
function sharingAttention(g: Graph, { epsilon }: Gemma4Config) {
  const norm = rmsNorms(g, { epsilon });
  const latest = new Map<number | undefined, { key: Tensor; value: Tensor }>();

  return (x: Tensor, scope: Scope, config: Gemma4Attention) => {
    const { queryHeads, keyHeads, headSize, rope, window } = config;
    const project = (name: string, heads: number) =>
      linear(g, x, scope.at(name), { width: heads * headSize, bias: config.inputBias });
    const position = (heads: Tensor, name: string) =>
      g.rotate(norm(heads, scope.at(name), headSize), rope, headSize);
    const projectKeys = () => ({
      key: position(project("k_proj", keyHeads), "k_norm"),
      value: g.rmsNorm(project(config.keysAreValues ? "k_proj" : "v_proj", keyHeads), {
        gain: filled(headSize, 1),
        epsilon,
      }),
    });

    const query = position(project("q_proj", queryHeads), "q_norm");
    const keys = (config.borrowsKeys && latest.get(window)) || projectKeys();
    latest.set(window, keys);
    const attended = g.attention({ query, ...keys, headSize, window, scale: 1 });
    return linear(g, attended, scope.at("o_proj"), { width: x.width, bias: config.outputBias });
  };
}

/** The router and the experts each normalise the residual stream for themselves. */
function experts(g: Graph, x: Tensor, layer: Scope, config: ExpertsConfig & { epsilon: number }): Tensor {
  const router = layer.at("router");
  const normed = g.rmsNorm(x, { gain: router.tensor("scale", [x.width]), epsilon: config.epsilon });
  const logits = g.scale(routerLogits(g, normed, router.at("proj"), config), x.width ** -0.5);
  const routing = g.route(logits, {
    count: config.expertsPerToken,
    renormalize: config.renormalize,
    expertScale: router.tensor("per_expert_scale", [config.experts]),
  });
  const input = rmsNorms(g, config)(x, layer.at("pre_feedforward_layernorm_2"));
  return routedExperts(g, input, { block: layer, routing }, config);
}
