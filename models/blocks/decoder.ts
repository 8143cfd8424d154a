/** What every decoder has around its layers: the sizes, the embedding and the output head. */
import type { Scope, Weight } from "../../src/graph/index.ts";
import { type Config, LIMITS } from "./config.ts";

/** A text model's own prefix, then those under which multimodal checkpoints keep it. */
const PREFIXES = [
  { model: "model", head: "lm_head" },
  { model: "model.language_model", head: "lm_head" },
  { model: "language_model.model", head: "language_model.lm_head" },
] as const;

export interface DecoderConfig {
  vocabularySize: number;
  hiddenSize: number;
  layerCount: number;
  maxPositions: number;
  epsilon: number;
  /** Whether the output head is the embedding table. */
  tied: boolean;
}

export function readDecoder(config: Config): DecoderConfig {
  if (!config.section("per_layer_config").isEmpty) {
    throw config.unsupported("per_layer_config", "this architecture's layers must all have the same sizes");
  }
  return {
    vocabularySize: config.count("vocab_size", LIMITS.vocabulary),
    hiddenSize: config.count("hidden_size", LIMITS.width),
    layerCount: config.count("num_hidden_layers", LIMITS.layers),
    maxPositions: config.count("max_position_embeddings", LIMITS.positions),
    epsilon: config.withDefaults({ rms_norm_eps: 1e-6 }).positive("rms_norm_eps"),
    tied: config.flag("tie_word_embeddings"),
  };
}

/** Finds the text model in a checkpoint, with the weights at its two ends. */
export function findDecoder(
  root: Scope,
  config: DecoderConfig,
): { model: Scope; embedding: Weight; head: Weight } {
  const prefix = PREFIXES.find(({ model }) => root.at(model).has("norm.weight")) ?? PREFIXES[0];
  const model = root.at(prefix.model);
  const [input, output] = [model.at("embed_tokens"), root.at(prefix.head)];
  const table = (scope: Scope) => scope.weight(config.vocabularySize, config.hiddenSize);
  if (!config.tied) return { model, embedding: table(input), head: table(output) };

  // Safetensors holds a shared tensor once, and some trainers keep it under the head's name.
  const shared = table(!input.has("weight") && output.has("weight") ? output : input);
  return { model, embedding: shared, head: shared };
}
