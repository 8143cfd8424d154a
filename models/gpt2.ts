/** GPT-2: learned positions, LayerNorm, biases everywhere, no gate, and matrices stored as [inputs, outputs]. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type Heads, readHeads } from "./blocks/attention.ts";
import { type DecoderConfig, readDecoder, tokenTables } from "./blocks/decoder.ts";
import { type FfnConfig, readFfn } from "./blocks/feed-forward.ts";
import { splitHeads } from "./blocks/fused.ts";
import { layerNorm, linear } from "./blocks/layers.ts";

const ALIASES = {
  hidden_size: "n_embd",
  num_hidden_layers: "n_layer",
  num_attention_heads: "n_head",
  max_position_embeddings: "n_positions",
  rms_norm_eps: "layer_norm_epsilon",
};

const DEFAULTS = {
  vocab_size: 50_257,
  hidden_size: 768,
  num_hidden_layers: 12,
  num_attention_heads: 12,
  max_position_embeddings: 1024,
  rms_norm_eps: 1e-5,
  activation_function: "gelu_new",
  scale_attn_weights: true,
  tie_word_embeddings: true,
};

interface Gpt2Config extends DecoderConfig {
  heads: Heads;
  scoreScale(layer: number): number;
  ffn: FfnConfig;
}

export function readGpt2(file: Fields): Gpt2Config {
  const config = file.withAliases(ALIASES).withDefaults(DEFAULTS);
  const decoder = readDecoder(config);
  const heads = { ...readHeads(config), inputBias: true };
  const scale = config.flag("scale_attn_weights") ? heads.headSize ** -0.5 : 1;
  const fades = config.flag("scale_attn_by_inverse_layer_idx");
  const sized = config.has("n_inner") ? config : config.with({ n_inner: 4 * decoder.hiddenSize });
  return {
    ...decoder,
    heads,
    scoreScale: (layer) => (fades ? scale / (layer + 1) : scale),
    ffn: readFfn(sized, { widthKey: "n_inner", activationKey: "activation_function" }),
  };
}

export function gpt2(g: Graph, config: Gpt2Config, root: Scope): Tensor {
  const { hiddenSize, epsilon, heads, ffn } = config;
  // The original release has no prefix.
  const model = root.has("ln_f.weight") ? root : root.at("transformer");
  const { embedding, head } = tokenTables(model.at("wte"), root.at("lm_head"), config);
  const norm = (x: Tensor, scope: Scope) => layerNorm(g, x, scope, epsilon);
  const project = (x: Tensor, scope: Scope, width: number) =>
    linear(g, x, scope, { width, bias: true, transposed: true });

  let x = g.add(
    g.embed(embedding),
    g.embedPositions(model.at("wpe").weight(config.maxPositions, hiddenSize)),
  );
  for (let index = 0; index < config.layerCount; index++) {
    const layer = model.at("h").at(index);
    const normed = norm(x, layer.at("ln_1"));
    const projections = splitHeads(g, normed, layer.at("attn.c_attn"), { ...heads, transposed: true });
    const attended = g.attention({
      ...projections,
      headSize: heads.headSize,
      scale: config.scoreScale(index),
    });
    x = g.add(x, project(attended, layer.at("attn.c_proj"), hiddenSize));
    const hidden = project(norm(x, layer.at("ln_2")), layer.at("mlp.c_fc"), ffn.width);
    x = g.add(x, project(g.activate(hidden, ffn.activation), layer.at("mlp.c_proj"), hiddenSize));
  }
  return g.linear(norm(x, model.at("ln_f")), head);
}
