/**
 * Gemma 3: Gemma 2 with a norm on each query and key head in place of the cap on the scores, and several
 * sliding-window layers for each full-attention layer. The two kinds have different RoPE bases.
 */

import type { Fields } from "../src/fields.ts";
import { readWindows } from "./blocks/attention.ts";
import { LIMITS } from "./blocks/limits.ts";
import { readTextModel } from "./blocks/multimodal.ts";
import { readRope } from "./blocks/rope.ts";
import { GEMMA_DEFAULTS, type GemmaConfig, readGemmaCommon } from "./gemma2.ts";

const DEFAULTS = {
  ...GEMMA_DEFAULTS,
  vocab_size: 262_208,
  max_position_embeddings: 131_072,
  sliding_window_pattern: 6,
  rope_theta: 1_000_000,
  rope_local_base_freq: 10_000,
};

/** `attn_logit_softcapping` is not read: transformers keeps the key from Gemma 2 and never applies it. */
function readCausal(file: Fields): GemmaConfig {
  const config = file.withDefaults(DEFAULTS);
  const common = readGemmaCommon(config);
  const { headSize } = common.attention;
  const ropes = config.section("rope_parameters");
  const sliding = ropes.section("sliding_attention");
  const full = ropes.section("full_attention").overriddenBy(config.section("rope_scaling"));
  return {
    ...common,
    normalizeHeads: true,
    windows: readWindows(
      config,
      (layer) => (layer + 1) % config.count("sliding_window_pattern", LIMITS.layers) !== 0,
    ),
    slidingRope: readRope(config, headSize, { parameters: sliding, thetaKey: "rope_local_base_freq" }),
    fullRope: readRope(config, headSize, { parameters: full }),
  };
}

/** With `use_bidirectional_attention`, as in EmbeddingGemma, `sliding_window` spans both sides of the query. */
export function readGemma3Text(file: Fields): GemmaConfig {
  if (!file.flag("use_bidirectional_attention")) return readCausal(file);
  const causal = readCausal(file.with({ use_bidirectional_attention: false }));
  const windows = causal.windows.map((window) => window && Math.floor(window / 2) + 1);
  return { ...causal, windows, bidirectional: true };
}

/** In transformers the multimodal wrapper owns the head, and never caps it. */
export const readGemma3 = readTextModel((text) => ({ ...readCausal(text), logitCap: undefined }), {
  tie_word_embeddings: true,
});
