/** Granite MoE: Granite with a mixture of experts in every layer. */
import type { Fields } from "../src/fields.ts";
import { mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { type GraniteConfig, type GraniteSublayer, readGranite } from "./granite.ts";
import { LLAMA_DEFAULTS } from "./llama.ts";

export const GRANITE_MOE_DEFAULTS = { ...LLAMA_DEFAULTS, num_local_experts: 8, num_experts_per_tok: 2 };

export function readGraniteMoe(file: Fields): GraniteConfig {
  const config = file.withDefaults(GRANITE_MOE_DEFAULTS);
  return { ...readGranite(config), feedForwards: [readGraniteExperts(config)] };
}

export function readGraniteExperts(config: Fields): GraniteSublayer {
  // Granite takes the softmax of the chosen experts alone, which is the same as renormalising.
  const experts = { ...readFfn(config), ...readExpertCounts(config), renormalize: true };
  return (g, x, layer) => {
    const block = layer.at("block_sparse_moe");
    const router = block.at(block.has("router.weight") ? "router" : "router.layer");
    return mixtureOfExperts(g, x, { block, router }, experts);
  };
}
