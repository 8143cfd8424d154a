/** Qwen2 and Qwen2.5: Llama with biases on the queries, keys and values, and optional sliding windows. */

import type { Fields } from "../src/fields.ts";
import { readAttention, readWindows } from "./blocks/attention.ts";
import { readDecoder } from "./blocks/decoder.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { LIMITS } from "./blocks/limits.ts";
import type { LlamaConfig } from "./llama.ts";

export const QWEN_DEFAULTS = {
  vocab_size: 151_936,
  hidden_size: 4096,
  intermediate_size: 22_016,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 32,
  max_position_embeddings: 32_768,
  sliding_window: 4096,
  max_window_layers: 28,
};

export function readQwen2(file: Fields): LlamaConfig {
  const config = file.withDefaults(QWEN_DEFAULTS);
  return {
    ...readDecoder(config),
    attention: { ...readAttention(config), inputBias: true, outputBias: false },
    ffn: readFfn(config),
    windows: readQwenWindows(config),
  };
}

/** Published configs set a window but disable it. `max_window_layers` counts the first layers, which have none. */
export function readQwenWindows(config: Fields): LlamaConfig["windows"] {
  const enabled = config.flag("use_sliding_window") && config.has("sliding_window");
  const windows = readWindows(
    config,
    (layer) => enabled && layer >= config.count("max_window_layers", LIMITS.layers, 0),
  );
  if (!enabled && windows.some(Boolean))
    throw config.invalid("use_sliding_window", "true when some layers slide");
  return windows;
}
