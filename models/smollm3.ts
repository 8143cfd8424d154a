/** SmolLM3: Llama in which every fourth layer has no RoPE (NoPE), and may have a sliding window instead. */

import type { Fields } from "../src/fields.ts";
import { readWindows } from "./blocks/attention.ts";
import { LIMITS } from "./blocks/limits.ts";
import { type LlamaConfig, readLlama } from "./llama.ts";

const DEFAULTS = {
  vocab_size: 128_256,
  hidden_size: 2048,
  num_hidden_layers: 36,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  max_position_embeddings: 32_768,
  rope_theta: 2_000_000,
  no_rope_layer_interval: 4,
  tie_word_embeddings: true,
};

export function readSmolLM3(file: Fields): LlamaConfig {
  const config = file.withDefaults(DEFAULTS);
  const llama = readLlama(config);
  const interval = config.count("no_rope_layer_interval", LIMITS.layers);
  // Despite the list's name, a 1 marks a layer that has RoPE.
  const rotates = config.has("no_rope_layers")
    ? config.list("no_rope_layers", (layers, index) => layers.count(index, 1, 0) === 1)
    : Array.from({ length: llama.layerCount }, (_, layer) => (layer + 1) % interval !== 0);
  if (rotates.length < llama.layerCount) {
    throw config.invalid("no_rope_layers", `a list of ${llama.layerCount}, one for each layer`);
  }
  const slides = config.flag("use_sliding_window") && config.has("sliding_window");
  return { ...llama, rotates, windows: readWindows(config, (layer) => slides && !rotates[layer]) };
}
