import type { Activation, Architecture, Tensor, Weights } from "shaderlm/graph";

interface XglmConfig {
  vocab_size: number;
  max_position_embeddings: number;
  d_model: number;
  ffn_dim: number;
  num_layers: number;
  attention_heads: number;
  activation_function: Activation;
  scale_embedding: boolean;
}

export const xglm: Architecture<XglmConfig> = (g, config, weights) => {
  const width = config.d_model;
  const linear = (x: Tensor, from: Weights, outputs = width) =>
    g.linear(x, from.get("weight", [outputs, x.width]), { bias: from.get("bias", [outputs]) });
  const norm = (x: Tensor, from: Weights) =>
    g.layerNorm(x, { gain: from.get("weight", [width]), bias: from.get("bias", [width]), epsilon: 1e-5 });

  // The output head is the embedding table, which a checkpoint holds under either name.
  const tableName = weights.has("model.embed_tokens.weight") ? "model.embed_tokens" : "lm_head";
  const table = weights.at(tableName).get("weight", [config.vocab_size, width]);
  const tokens = g.multiply(g.embed(table), config.scale_embedding ? Math.sqrt(width) : 1);

  // The frequencies fall from 1 to 1/10,000, and positions count from 2.
  const pairs = width / 2;
  const frequencies = Array.from({ length: pairs }, (_, pair) => 10_000 ** (-pair / (pairs - 1)));
  let x = g.add(tokens, g.sinusoids(frequencies, { offset: 2 }));

  for (let index = 0; index < config.num_layers; index++) {
    const layer = weights.at(`model.layers.${index}`);
    const normed = norm(x, layer.at("self_attn_layer_norm"));
    const attended = g.attention({
      query: linear(normed, layer.at("self_attn.q_proj")),
      key: linear(normed, layer.at("self_attn.k_proj")),
      value: linear(normed, layer.at("self_attn.v_proj")),
      headSize: width / config.attention_heads,
    });
    x = g.add(x, linear(attended, layer.at("self_attn.out_proj")));

    const hidden = linear(norm(x, layer.at("final_layer_norm")), layer.at("fc1"), config.ffn_dim);
    x = g.add(x, linear(g.activate(hidden, config.activation_function), layer.at("fc2")));
  }

  const logits = g.linear(norm(x, weights.at("model.layer_norm")), table);
  return { logits, maxPositions: config.max_position_embeddings };
};
