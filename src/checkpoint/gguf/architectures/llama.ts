/** Llama and its near relatives. */
import { ropeOf } from "../rope.ts";
import { extend, type Translator } from "../translation.ts";
import { decoder, experts, hasExperts, pairedRope } from "./common.ts";

/** Mistral and Mixtral are converted under this name too, without their sliding window. */
export const llama: Translator = (file) =>
  hasExperts(file)
    ? extend(decoder(file, "mixtral"), pairedRope(file), experts())
    : extend(decoder(file, "llama"), pairedRope(file));

export const mistral3: Translator = (file) =>
  extend(decoder(file, "ministral3"), pairedRope(file), {
    config: {
      rope_parameters: {
        ...ropeOf(file),
        llama_4_scaling_beta: file.positive("attention.temperature_scale"),
      },
    },
  });

export const smollm3: Translator = (file) => {
  const key = "attention.rope_pattern";
  return extend(decoder(file, "smollm3"), pairedRope(file), {
    config: {
      no_rope_layers: file.isList(key) ? file.flags(key).map(Number) : null,
      no_rope_layer_interval: 4,
    },
  });
};

export const phi3: Translator = (file) =>
  extend(decoder(file, "phi3"), {
    keys: { sliding_window: "attention.sliding_window" },
    // GGUF stores the fused gate and up matrix as `ffn_up`.
    layerNames: { "self_attn.qkv_proj": "attn_qkv", "mlp.gate_up_proj": "ffn_up" },
  });

export const olmoe: Translator = (file) =>
  extend(decoder(file, "olmoe"), experts(), { config: { norm_topk_prob: false } });
