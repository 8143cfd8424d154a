/** Granite MoE: Granite with a mixture of experts in every layer. */
import type { Fields } from "../src/fields.ts";
import { mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { type GraniteConfig, readGranite } from "./granite.ts";
import { LLAMA_DEFAULTS } from "./llama.ts";

const DEFAULTS = { ...LLAMA_DEFAULTS, num_local_experts: 8, num_experts_per_tok: 2 };

export function readGraniteMoe(file: Fields): GraniteConfig {
  const config = file.withDefaults(DEFAULTS);
  // Granite takes the softmax of the chosen experts alone, which is the same as renormalising.
  const moe = { ...readFfn(config), ...readExpertCounts(config), renormalize: true };
  return {
    ...readGranite(config),
    feedForward(g, x, layer) {
      const block = layer.at("block_sparse_moe");
      const router = block.at(block.has("router.weight") ? "router" : "router.layer");
      return mixtureOfExperts(g, x, { block, router }, moe);
    },
  };
}
