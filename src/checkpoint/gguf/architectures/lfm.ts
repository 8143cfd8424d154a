/** Liquid's models, which mix short convolutions with attention. */
import type { GgufFile } from "../file.ts";
import { layerRopesOf } from "../rope.ts";
import { extend, type Translation, type Translator } from "../translation.ts";
import { asConvolution } from "../undo.ts";
import { attendingLayers, decoder, EXPERT_WIDTH, experts, windows } from "./common.ts";

/** llama.cpp's number for a router that scores with a sigmoid. */
const SIGMOID = 2;

/** `attentionTypes` has the type that each layer has if it is not a convolution. */
function lfm(file: GgufFile, modelType: string, attentionTypes?: string[]): Translation {
  if (!attentionTypes && file.positive("attention.sliding_window"))
    throw file.settings.unsupported("attention.sliding_window", "this architecture has no sliding window");
  const typeOf = (attends: boolean, layer: number) =>
    attends ? (attentionTypes?.[layer] ?? "full_attention") : "conv";
  return extend(decoder(file, modelType), {
    keys: { conv_L_cache: "shortconv.l_cache" },
    config: {
      layer_types: attendingLayers(file).map(typeOf),
      conv_bias: file.anyLayerHas("shortconv.conv.bias"),
      // The file's feed-forward width is adjusted already.
      block_auto_adjust_ff_dim: false,
    },
    names: {
      "model.embedding_norm": file.tensors.has("output_norm.weight") ? "output_norm" : "token_embd_norm",
    },
    layerNames: {
      operator_norm: "attn_norm",
      "conv.in_proj": "shortconv.in_proj",
      "conv.conv": ["shortconv.conv", asConvolution],
      "conv.out_proj": "shortconv.out_proj",
      "self_attn.q_layernorm": "attn_q_norm",
      "self_attn.k_layernorm": "attn_k_norm",
      "self_attn.out_proj": "attn_output",
      ffn_norm: "ffn_norm",
      "feed_forward.w1": "ffn_gate",
      "feed_forward.w3": "ffn_up",
      "feed_forward.w2": "ffn_down",
    },
  });
}

export const lfm2: Translator = (file) => lfm(file, "lfm2");

export const lfm2moe: Translator = (file) => {
  if (!file.settings.is("expert_gating_func", SIGMOID))
    throw file.settings.unsupported("expert_gating_func", `only a sigmoid (${SIGMOID}) is supported`);
  return extend(lfm(file, "lfm2_moe"), experts("feed_forward."), EXPERT_WIDTH, {
    keys: { num_dense_layers: "leading_dense_block_count" },
    config: {
      num_dense_layers: 0,
      norm_topk_prob: true,
      use_expert_bias: file.anyLayerHas("exp_probs_b.bias"),
    },
    layerNames: { "feed_forward.expert_bias": "exp_probs_b.bias" },
  });
};

export const lfm3: Translator = (file) => {
  const { keys, config } = windows(file);
  return extend(lfm(file, "lfm3", config.layer_types), {
    keys,
    config: {
      rope_parameters: layerRopesOf(file),
      use_sandwich_norm: file.anyLayerHas("post_ffw_norm.weight"),
      use_attention_gate: file.anyLayerHas("attn_gate.weight"),
    },
    layerNames: {
      "self_attn.gate_proj": "attn_gate",
      post_operator_norm: "post_attention_norm",
      post_ffn_norm: "post_ffw_norm",
    },
  });
};
