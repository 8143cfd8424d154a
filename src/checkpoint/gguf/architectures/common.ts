/** The keys and names that most architectures share. */
import { LIMITS } from "../../../../models/blocks/limits.ts";
import { aString } from "../../../fields.ts";
import type { GgufFile } from "../file.ts";
import { ropeOf } from "../rope.ts";
import { extend, type Names, type Translation } from "../translation.ts";
import { pairsToHalves } from "../undo.ts";

/** The sizes of any transformer. */
export function transformer(file: GgufFile, model_type: string): Translation {
  const hasBias = (...names: string[]) => file.anyLayerHas(...names.map((name) => `${name}.bias`));
  return {
    keys: {
      hidden_size: "embedding_length",
      intermediate_size: "feed_forward_length",
      num_attention_heads: "attention.head_count",
      max_position_embeddings: "context_length",
    },
    config: {
      model_type,
      // Some rerankers are known only by their name, which the converter spells with spaces.
      _name_or_path: file.metadata.optional("general.name", aString)?.slice(0, 200).replaceAll(" ", "-"),
      // The table may be padded beyond the tokenizer, and few files have a key for its size.
      vocab_size: file.rowsOf("token_embd.weight"),
      num_hidden_layers: file.layerCount,
      tie_word_embeddings: !file.tensors.has("output.weight"),
      attention_bias: hasBias("attn_q", "attn_qkv"),
      mlp_bias: hasBias("ffn_down"),
    },
    names: {},
    layerNames: {},
    layerPrefix: "model.layers",
  };
}

/** A decoder with Llama's layers and names. */
export function decoder(file: GgufFile, model_type: string): Translation {
  return extend(transformer(file, model_type), {
    keys: {
      num_key_value_heads: "attention.head_count_kv",
      rms_norm_eps: "attention.layer_norm_rms_epsilon",
      original_max_position_embeddings: "rope.scaling.original_context_length",
    },
    config: {
      num_key_value_heads: null,
      head_dim: file.headSize,
      original_max_position_embeddings: null,
      rope_parameters: ropeOf(file),
      sliding_window: null,
    },
    names: { "model.embed_tokens": "token_embd", "model.norm": "output_norm", lm_head: "output" },
    layerNames: {
      input_layernorm: "attn_norm",
      "self_attn.q_proj": "attn_q",
      "self_attn.k_proj": "attn_k",
      "self_attn.v_proj": "attn_v",
      "self_attn.o_proj": "attn_output",
      "self_attn.q_norm": "attn_q_norm",
      "self_attn.k_norm": "attn_k_norm",
      post_attention_layernorm: "ffn_norm",
      "mlp.gate_proj": "ffn_gate",
      "mlp.up_proj": "ffn_up",
      "mlp.down_proj": "ffn_down",
    },
  });
}

/** Undoes the permutation of Q's and K's rows, for the architectures that llama.cpp converts as it does Llama. */
export const pairedRope = ({ headSize }: GgufFile): { layerNames: Names } => ({
  layerNames: {
    "self_attn.q_proj": ["attn_q", pairsToHalves(headSize)],
    "self_attn.k_proj": ["attn_k", pairsToHalves(headSize)],
  },
});

/** A mixture of experts. `block` holds the stacks in transformers, and ends with a dot. */
export const experts = (block = "mlp.", router = `${block}gate`) => ({
  keys: { num_local_experts: "expert_count", num_experts_per_tok: "expert_used_count" },
  layerNames: {
    [router]: "ffn_gate_inp",
    [`${block}experts.gate_up_proj`]: "ffn_gate_up_exps.weight",
    [`${block}experts.down_proj`]: "ffn_down_exps.weight",
  },
});

export const EXPERT_WIDTH = { keys: { moe_intermediate_size: "expert_feed_forward_length" } };

export const hasExperts = (file: GgufFile) => file.positive("expert_count") !== undefined;

/** Layers with no keys and values are recurrent. */
export const attendingLayers = (file: GgufFile) =>
  file.counts("attention.head_count_kv").map((heads) => heads > 0);

/**
 * Sliding windows. The file lists the layers that slide, or gives a period in which all but one do, or leaves that
 * period to llama.cpp.
 */
export function windows(file: GgufFile, { period = 1, fullFirst = false } = {}) {
  const key = "attention.sliding_window_pattern";
  const byPeriod = (layer: number) => {
    const length = file.settings.withDefaults({ [key]: period }).count(key, LIMITS.layers, 0);
    return length === 0 || layer % length !== (fullFirst ? 0 : length - 1);
  };
  const slides = file.isList(key) ? file.flags(key) : file.eachLayer(byPeriod);
  return {
    keys: { sliding_window: "attention.sliding_window" },
    config: { layer_types: slides.map((each) => (each ? "sliding_attention" : "full_attention")) },
  };
}
