/**
 * BERT-style encoders: learned positions, bidirectional attention, and a LayerNorm after each
 * addition. RoBERTa only counts its positions from the padding token's id, and DistilBERT renames the layers.
 * A classifier is two linear layers on the first token.
 */

import type { Fields } from "../src/fields.ts";
import { type Graph, type Scope, sliceRows, type Tensor, type Weight } from "../src/graph/index.ts";
import type { BuildOptions, ClassifierInput } from "./blocks/classifier.ts";
import { type FfnConfig, readFfn } from "./blocks/feed-forward.ts";
import { linear } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";

const DEFAULTS = {
  vocab_size: 30_522,
  hidden_size: 768,
  num_hidden_layers: 12,
  num_attention_heads: 12,
  intermediate_size: 3072,
  hidden_act: "gelu",
  max_position_embeddings: 512,
  type_vocab_size: 2,
  layer_norm_eps: 1e-12,
  position_embedding_type: "absolute",
};

export const BERT_NAMES = {
  layers: "encoder.layer",
  query: "attention.self.query",
  key: "attention.self.key",
  value: "attention.self.value",
  output: "attention.output.dense",
  attentionNorm: "attention.output.LayerNorm",
  up: "intermediate.dense",
  down: "output.dense",
  ffnNorm: "output.LayerNorm",
};

const DISTILBERT_NAMES: typeof BERT_NAMES = {
  layers: "transformer.layer",
  query: "attention.q_lin",
  key: "attention.k_lin",
  value: "attention.v_lin",
  output: "attention.out_lin",
  attentionNorm: "sa_layer_norm",
  up: "ffn.lin1",
  down: "ffn.lin2",
  ffnNorm: "output_layer_norm",
};

const DISTILBERT_ALIASES = {
  hidden_size: "dim",
  num_hidden_layers: "n_layers",
  num_attention_heads: "n_heads",
  intermediate_size: "hidden_dim",
  hidden_act: "activation",
};

export interface BertConfig {
  /** Where a checkpoint with a head keeps the encoder. */
  prefix: string;
  names: typeof BERT_NAMES;
  vocabularySize: number;
  hiddenSize: number;
  headSize: number;
  layerCount: number;
  /** The row of the position table that the first token takes. */
  firstPosition: number;
  maxPositions: number;
  typeCount: number;
  epsilon: number;
  ffn: FfnConfig;
  /** The names of the classifier's two layers, and the activation between them. */
  head: { dense: string; activation: "tanh" | "relu"; output: string };
  /** MPNet's bias on the attention scores, which all layers share. */
  distanceBias?(model: Scope): Weight;
}

export function readBert(file: Fields): BertConfig {
  const config = file.withDefaults(DEFAULTS);
  config.choice("position_embedding_type", { absolute: true });
  if (config.flag("is_decoder"))
    throw config.unsupported("is_decoder", "this family runs only as an encoder");
  const hiddenSize = config.count("hidden_size", LIMITS.width);
  const heads = config.count("num_attention_heads", LIMITS.heads);
  if (hiddenSize % heads !== 0) throw config.invalid("num_attention_heads", `a divisor of ${hiddenSize}`);
  return {
    prefix: "bert",
    names: BERT_NAMES,
    vocabularySize: config.count("vocab_size", LIMITS.vocabulary),
    hiddenSize,
    headSize: hiddenSize / heads,
    layerCount: config.count("num_hidden_layers", LIMITS.layers),
    firstPosition: 0,
    maxPositions: config.count("max_position_embeddings", LIMITS.positions),
    typeCount: config.count("type_vocab_size", LIMITS.vocabulary, 0),
    epsilon: config.positive("layer_norm_eps"),
    ffn: readFfn(config),
    head: { dense: "bert.pooler.dense", activation: "tanh", output: "classifier" },
  };
}

export function readRoberta(file: Fields): BertConfig {
  const config = file.withDefaults({ pad_token_id: 1 });
  const bert = readBert(config);
  const firstPosition = config.count("pad_token_id", bert.maxPositions - 2, 0) + 1;
  const head = { dense: "classifier.dense", activation: "tanh", output: "classifier.out_proj" } as const;
  return { ...bert, prefix: "roberta", head, firstPosition, maxPositions: bert.maxPositions - firstPosition };
}

export function readDistilBert(file: Fields): BertConfig {
  const config = file.withAliases(DISTILBERT_ALIASES).withDefaults({ num_hidden_layers: 6 });
  const bert = readBert(config.with({ type_vocab_size: 0, layer_norm_eps: DEFAULTS.layer_norm_eps }));
  const head = { dense: "pre_classifier", activation: "relu", output: "classifier" } as const;
  return { ...bert, prefix: "distilbert", head, names: DISTILBERT_NAMES };
}

export function encode(g: Graph, config: BertConfig, root: Scope, { tokenTypes }: BuildOptions = {}): Tensor {
  const { names, hiddenSize, headSize, firstPosition, maxPositions, typeCount, epsilon, ffn } = config;
  const model = root.has("embeddings.word_embeddings.weight") ? root : root.at(config.prefix);
  const project = (x: Tensor, scope: Scope, width = hiddenSize) => linear(g, x, scope, { width, bias: true });
  const norm = (x: Tensor, scope: Scope) => {
    // Checkpoints that were converted from TensorFlow keep its names.
    const [gain, bias] = scope.has("gamma") ? ["gamma", "beta"] : ["weight", "bias"];
    const vector = (name: string) => scope.tensor(name, [hiddenSize]);
    return g.layerNorm(x, { gain: vector(gain), bias: vector(bias), epsilon });
  };

  const tables = model.at("embeddings");
  const positions = tables.at("position_embeddings").weight(firstPosition + maxPositions, hiddenSize);
  let x = g.add(
    g.embed(tables.at("word_embeddings").weight(config.vocabularySize, hiddenSize)),
    g.embedPositions(sliceRows(positions, firstPosition, maxPositions)),
  );
  if (tokenTypes && typeCount > 1) {
    x = g.add(
      x,
      g.embedTokenTypes({ ...tables.at("token_type_embeddings").weight(typeCount, hiddenSize), exact: true }),
    );
  } else if (typeCount > 0) {
    const types = tables.vector("token_type_embeddings.weight", [typeCount, hiddenSize]);
    x = g.add(x, sliceRows(types, 0, hiddenSize));
  }
  x = norm(x, tables.at("LayerNorm"));

  const distanceBias = config.distanceBias?.(model);
  for (let index = 0; index < config.layerCount; index++) {
    const layer = model.at(names.layers).at(index);
    const attended = g.attention({
      query: project(x, layer.at(names.query)),
      key: project(x, layer.at(names.key)),
      value: project(x, layer.at(names.value)),
      headSize,
      bidirectional: true,
      distanceBias,
    });
    x = norm(g.add(x, project(attended, layer.at(names.output))), layer.at(names.attentionNorm));
    const hidden = g.activate(project(x, layer.at(names.up), ffn.width), ffn.activation);
    x = norm(g.add(x, project(hidden, layer.at(names.down))), layer.at(names.ffnNorm));
  }
  return x;
}

export function classify(
  g: Graph,
  { head }: BertConfig,
  root: Scope,
  { hiddenStates, labelCount }: ClassifierInput,
): Tensor {
  const first = g.pool(hiddenStates, ["cls"]);
  const dense = linear(g, first, root.at(head.dense), { width: first.width, bias: true });
  return linear(g, g.activate(dense, head.activation), root.at(head.output), {
    width: labelCount,
    bias: true,
  });
}
