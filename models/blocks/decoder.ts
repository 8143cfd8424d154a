/** What every decoder has around its layers: the sizes, the embedding and the output head. */

import type { Fields } from "../../src/fields.ts";
import type { Graph, Scope, Tensor, Weight } from "../../src/graph/index.ts";
import type { Normalize } from "./layers.ts";
import { LIMITS } from "./limits.ts";
import { readMaxPositions } from "./rope.ts";

/** A text model's own prefix, then those under which multimodal checkpoints keep it. */
const PREFIXES = [
  { model: "model", head: "lm_head" },
  { model: "model.language_model", head: "lm_head" },
  { model: "language_model.model", head: "language_model.lm_head" },
  { model: "model.text_model", head: "lm_head" },
  { model: "language_model", head: "language_model.lm_head" },
] as const;

export interface DecoderConfig {
  vocabularySize: number;
  hiddenSize: number;
  layerCount: number;
  maxPositions: number;
  epsilon: number;
  /** Whether one table may serve as the embedding and the head. If undefined, it may if the checkpoint has no head. */
  tied?: boolean;
}

export function readDecoder(config: Fields): DecoderConfig {
  if (!config.section("per_layer_config").isEmpty) {
    throw config.unsupported("per_layer_config", "this architecture's layers must all have the same sizes");
  }
  return {
    vocabularySize: config.count("vocab_size", LIMITS.vocabulary),
    hiddenSize: config.count("hidden_size", LIMITS.width),
    layerCount: config.count("num_hidden_layers", LIMITS.layers),
    maxPositions: readMaxPositions(config),
    epsilon: config.withDefaults({ rms_norm_eps: 1e-6 }).positive("rms_norm_eps"),
    tied: config.flag("tie_word_embeddings"),
  };
}

/** Each layer's entry of `kinds`, by transformers 5's `layer_types`. In older files, `kindOf` decides. */
export function readLayerTypes<Kind>(
  config: Fields,
  kinds: Readonly<Record<string, Kind>>,
  kindOf?: (layer: number) => Kind,
): Kind[] {
  const length = config.count("num_hidden_layers", LIMITS.layers);
  if (kindOf && !config.has("layer_types")) return Array.from({ length }, (_, layer) => kindOf(layer));
  const listed = config.list("layer_types", (types, index) => types.choice(index, kinds));
  if (listed.length !== length)
    throw config.invalid("layer_types", `a list of ${length}, one for each layer`);
  return listed;
}

/** Finds the text model in a checkpoint, with its embedding and its output head. */
export function findDecoder(
  root: Scope,
  config: DecoderConfig,
): { model: Scope; embedding: Weight; head: Weight } {
  const holdsModel = (scope: Scope) => scope.has("norm.weight") || scope.has("embed_tokens.weight");
  const prefix = PREFIXES.find(({ model }) => holdsModel(root.at(model))) ?? PREFIXES[0];
  const model = root.at(prefix.model);
  return { model, ...tokenTables(model.at("embed_tokens"), root.at(prefix.head), config) };
}

/** The embedding and the output head, which may be one table. */
export function tokenTables(
  input: Scope,
  output: Scope,
  config: DecoderConfig,
): { embedding: Weight; head: Weight } {
  const table = (scope: Scope) => scope.weight(config.vocabularySize, config.hiddenSize);
  // The loader hides a head that is a copy of a tied embedding, so one that is still there differs.
  const hasBoth = input.has("weight") && output.has("weight");
  if (hasBoth || !(config.tied ?? !output.has("weight")))
    return { embedding: table(input), head: table(output) };

  // Safetensors holds a shared tensor once, and some trainers keep it under the head's name.
  const shared = table(!input.has("weight") && output.has("weight") ? output : input);
  return { embedding: shared, head: shared };
}

/** Attention or a feed-forward network: from the normalised residual stream to what is added to the stream. */
export type Sublayer = (x: Tensor, layer: Scope, index: number) => Tensor;

/** Llama's pre-norm skeleton, for families that keep its norms but change the sublayers. */
export function preNormDecoder(
  g: Graph,
  root: Scope,
  config: DecoderConfig,
  { norm, mixTokens, feedForward }: { norm: Normalize; mixTokens: Sublayer; feedForward: Sublayer },
): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  let x = g.embed(embedding);
  for (const [index, layer] of model.layers(config.layerCount).entries()) {
    x = g.add(x, mixTokens(norm(x, layer.at("input_layernorm")), layer, index));
    x = g.add(x, feedForward(norm(x, layer.at("post_attention_layernorm")), layer, index));
  }
  return g.linear(norm(x, model.at("norm")), head);
}
