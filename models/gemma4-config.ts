/** Reads Gemma 4's config into settings for each layer. */

import type { Fields } from "../src/fields.ts";
import type { Rope } from "../src/graph/index.ts";
import { type Heads, readHeads, readWindows } from "./blocks/attention.ts";
import { type DecoderConfig, readDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, readExpertCounts } from "./blocks/experts.ts";
import { type FfnConfig, readFfn } from "./blocks/feed-forward.ts";
import { LIMITS } from "./blocks/limits.ts";
import { readTextModel } from "./blocks/multimodal.ts";
import { readLayerRope } from "./blocks/rope.ts";
import { GEMMA_DEFAULTS } from "./gemma2.ts";

const DEFAULTS = {
  ...GEMMA_DEFAULTS,
  vocab_size: 262_144,
  num_hidden_layers: 30,
  max_position_embeddings: 131_072,
  sliding_window: 512,
  global_head_dim: 512,
  num_kv_shared_layers: 0,
  vocab_size_per_layer_input: 262_144,
  hidden_size_per_layer_input: 256,
  rope_parameters: {
    sliding_attention: { rope_theta: 10_000 },
    full_attention: { rope_type: "proportional", partial_rotary_factor: 0.25, rope_theta: 1_000_000 },
  },
};

const PER_LAYER_KEYS = ["head_dim", "num_key_value_heads"];

export interface Gemma4Attention extends Heads {
  rope: Rope;
  window?: number;
  /** KV sharing: the layer reuses the keys and values of the last layer of its type that computes its own. */
  borrowsKeys: boolean;
  /** Whether the values come from the keys' projection. */
  keysAreValues: boolean;
}

export interface Gemma4Config extends DecoderConfig {
  layers: { attention: Gemma4Attention; ffn: FfnConfig }[];
  /** Per-layer embeddings: a second table, from which each layer takes `width` values for a token. */
  perLayerInput?: { vocabularySize: number; width: number };
  moe?: ExpertsConfig;
  logitCap?: number;
}

export function readGemma4Text(file: Fields): Gemma4Config {
  // With "vision", only image tokens attend bidirectionally, so text stays causal.
  const causal = file.is("use_bidirectional_attention", "vision")
    ? { use_bidirectional_attention: false }
    : {};
  const config = file
    .withDefaults(DEFAULTS)
    .with(causal)
    .withAliases({ num_experts_per_tok: "top_k_experts" });
  const decoder = readDecoder(config.with({ per_layer_config: null }));
  const widthKey = "hidden_size_per_layer_input";
  const width = config.has(widthKey) ? config.count(widthKey, LIMITS.width, 0) : 0;
  const vocabularyKey = "vocab_size_per_layer_input";
  const expert = { widthKey: "moe_intermediate_size", activationKey: "hidden_activation" };
  return {
    ...decoder,
    layers: readLayers(config),
    perLayerInput: width
      ? { width, vocabularySize: config.count(vocabularyKey, LIMITS.vocabulary, decoder.vocabularySize) }
      : undefined,
    moe: config.flag("enable_moe_block")
      ? { ...readFfn(config, expert), ...readExpertCounts(config), renormalize: true }
      : undefined,
    logitCap: config.optionalPositive("final_logit_softcapping"),
  };
}

export const readGemma4 = readTextModel(readGemma4Text, { tie_word_embeddings: true });

function readLayers(config: Fields): Gemma4Config["layers"] {
  // transformers makes the last layer full attention, whatever the file says.
  const windows = [...readWindows(config, (layer) => (layer + 1) % 6 !== 0).slice(0, -1), undefined];
  const owners = windows.length - config.count("num_kv_shared_layers", windows.length, 0);
  if (new Set(windows.slice(0, owners)).size < new Set(windows).size) {
    throw config.invalid("num_kv_shared_layers", "low enough to leave a layer of each type its own keys");
  }
  const ffn = readFfn(config, { activationKey: "hidden_activation" });
  return windows.map((window, index) => {
    const heads = { ...readHeads(layerConfig(config, index, window)), window };
    const borrowsKeys = index >= owners;
    const keysAreValues = !window && config.flag("attention_k_eq_v");
    return {
      attention: { ...heads, rope: readLayerRope(config, heads), borrowsKeys, keysAreValues },
      ffn: borrowsKeys && config.flag("use_double_wide_mlp") ? { ...ffn, width: 2 * ffn.width } : ffn,
    };
  });
}

/** The Hub's files size the heads of full layers with `global_` keys. transformers saves them layer by layer. */
function layerConfig(config: Fields, index: number, window: number | undefined): Fields {
  if (config.has("per_layer_config")) {
    const layers = config.section("per_layer_config");
    // The indices may be padded with zeros.
    const overrides = layers.section(layers.keys.find((key) => Number(key) === index) ?? `${index}`);
    const other = overrides.keys.find((key) => !PER_LAYER_KEYS.includes(key));
    if (other)
      throw overrides.unsupported(other, `layers may differ only in ${PER_LAYER_KEYS.join(" and ")}`);
    return config.overriddenBy(overrides);
  }
  if (window) return config;
  const full = config.withAliases({ head_dim: "global_head_dim" });
  return config.flag("attention_k_eq_v")
    ? full.withAliases({ num_key_value_heads: "num_global_key_value_heads" })
    : full;
}
