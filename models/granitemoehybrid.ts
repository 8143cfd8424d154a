/**
 * Granite 4: Granite in which a layer mixes tokens with Mamba-2 or with attention, and whose feed-forward network is
 * a shared MLP, with or without experts beside it. Hybrids have no RoPE, since their Mamba-2 layers know the order.
 */

import type { Fields } from "../src/fields.ts";
import { attention, readAttention, readHeads } from "./blocks/attention.ts";
import { readDecoder, readLayerTypes } from "./blocks/decoder.ts";
import { gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { fusedGatedFfn } from "./blocks/fused.ts";
import { mamba2, readMamba2 } from "./blocks/mamba2.ts";
import { type GraniteConfig, type GraniteSublayer, readMultipliers } from "./granite.ts";
import { GRANITE_MOE_DEFAULTS, readGraniteExperts } from "./granitemoe.ts";

const DEFAULTS = {
  ...GRANITE_MOE_DEFAULTS,
  rms_norm_eps: 1e-6,
  shared_intermediate_size: 1024,
  mamba_n_heads: 128,
  mamba_n_groups: 1,
  mamba_d_state: 256,
  mamba_d_head: "auto",
  mamba_d_conv: 4,
  mamba_expand: 2,
  mamba_conv_bias: true,
};

/** transformers 5's names, then those of 4 and of the Hub. */
const ATTENDS = { full_attention: true, linear_attention: false, attention: true, mamba: false };

export function readGraniteHybrid(file: Fields): GraniteConfig {
  const config = file.withAliases({ layer_types: "layers_block_type" }).withDefaults(DEFAULTS);
  const multipliers = readMultipliers(config);
  const readAttentionMixer = (): GraniteSublayer => {
    const heads = config.is("position_embedding_type", "rope") ? readAttention(config) : readHeads(config);
    return (g, x, layer) =>
      attention(g, x, layer.at("self_attn"), { ...heads, scale: multipliers.scoreScale });
  };
  const readMambaMixer = (): GraniteSublayer => {
    const mamba = readMamba2(config);
    return (g, x, layer) => mamba2(g, x, layer.at("mamba"), mamba);
  };
  return {
    ...readDecoder(config),
    ...multipliers,
    // The keys of a kind of layer that the model lacks are never read, so they may hold anything.
    mixers: readLayerTypes(config, ATTENDS, () => false).map((attends) =>
      attends ? readAttentionMixer() : readMambaMixer(),
    ),
    feedForwards: [
      readSharedMlp(config),
      ...(config.is("num_local_experts", 0) ? [] : [readGraniteExperts(config)]),
    ],
  };
}

function readSharedMlp(config: Fields): GraniteSublayer {
  const ffn = readFfn(config, { widthKey: "shared_intermediate_size" });
  return (g, x, layer) => {
    // In a model without experts, mlx-lm stores it as Llama's.
    if (layer.has("mlp.gate_proj.weight")) return gatedFfn(g, x, layer.at("mlp"), ffn);
    const mlp = layer.at("shared_mlp");
    return fusedGatedFfn(g, x, { gateUp: mlp.at("input_linear"), down: mlp.at("output_linear") }, ffn);
  };
}
