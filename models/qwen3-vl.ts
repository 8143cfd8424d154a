/** The text models of Qwen3-VL: Qwen3 and Qwen3 MoE, with M-RoPE and no sliding windows. */

import { readTextModel, withMultimodalRope } from "./blocks/multimodal.ts";
import { readQwen3 } from "./qwen3.ts";
import { type Qwen3MoeConfig, readQwen3Moe } from "./qwen3-moe.ts";

const DEFAULTS = { max_position_embeddings: 128_000, rope_theta: 500_000 };
const MOE_DEFAULTS = {
  ...DEFAULTS,
  intermediate_size: 5632,
  num_attention_heads: 16,
  num_key_value_heads: 16,
  moe_intermediate_size: 1408,
  num_experts: 60,
  num_experts_per_tok: 4,
  tie_word_embeddings: true,
};
const FULL_ATTENTION = { use_sliding_window: false, layer_types: null };
const WRAPPER_DEFAULTS = { tie_word_embeddings: false };

export const readQwen3Vl = readTextModel(
  withMultimodalRope((text) => readQwen3(text.withDefaults(DEFAULTS).with(FULL_ATTENTION))),
  WRAPPER_DEFAULTS,
);

export const readQwen3VlMoe = readTextModel(
  withMultimodalRope((text): Qwen3MoeConfig => {
    const config = readQwen3Moe(text.withDefaults(MOE_DEFAULTS).with(FULL_ATTENTION));
    return { ...config, moe: { ...config.moe, renormalize: true, mayBeTransposed: true } };
  }),
  WRAPPER_DEFAULTS,
);
