/** Mistral: Llama with no biases, and a sliding window on every layer or on those that the config lists. */

import type { Fields } from "../src/fields.ts";
import { readAttention, readWindows } from "./blocks/attention.ts";
import { readDecoder } from "./blocks/decoder.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { LLAMA_DEFAULTS, type LlamaConfig } from "./llama.ts";

export const MISTRAL_DEFAULTS = {
  ...LLAMA_DEFAULTS,
  intermediate_size: 14_336,
  num_key_value_heads: 8,
  max_position_embeddings: 131_072,
};

export function readMistral(file: Fields): LlamaConfig {
  const config = file.withDefaults({ ...MISTRAL_DEFAULTS, sliding_window: 4096 });
  return {
    ...readDecoder(config),
    attention: { ...readAttention(config), inputBias: false, outputBias: false },
    ffn: readFfn(config),
    windows: readWindows(config, () => config.has("sliding_window")),
  };
}
