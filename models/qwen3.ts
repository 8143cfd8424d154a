/** Qwen3: Llama with an RMS norm on each query and key head. */

import type { Fields } from "../src/fields.ts";
import { readAttention } from "./blocks/attention.ts";
import { readDecoder } from "./blocks/decoder.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import type { LlamaConfig } from "./llama.ts";
import { QWEN_DEFAULTS, readQwenWindows } from "./qwen2.ts";

export function readQwen3(file: Fields): LlamaConfig {
  const config = file.withDefaults({ ...QWEN_DEFAULTS, head_dim: 128 });
  return {
    ...readDecoder(config),
    attention: readAttention(config),
    ffn: readFfn(config),
    windows: readQwenWindows(config),
    normalizeHeads: true,
  };
}
