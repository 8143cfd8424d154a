/** Qwen3.5 MoE: Qwen3.5 with experts in every layer, and a shared expert behind a sigmoid gate. */
import type { Fields } from "../src/fields.ts";
import { mixtureOfExperts, readExpertCounts, routerLogits } from "./blocks/experts.ts";
import { gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { readTextModel, withMultimodalRope } from "./blocks/multimodal.ts";
import { QWEN35_DEFAULTS, type Qwen35Config, readQwen35Common } from "./qwen3-5.ts";

const DEFAULTS = {
  ...QWEN35_DEFAULTS,
  hidden_size: 2048,
  num_hidden_layers: 40,
  num_key_value_heads: 2,
  moe_intermediate_size: 512,
  shared_expert_intermediate_size: 512,
  num_experts: 256,
  num_experts_per_tok: 8,
};

export function readQwen35MoeText(file: Fields): Qwen35Config {
  const config = file.withDefaults(DEFAULTS);
  const expert = readFfn(config, { widthKey: "moe_intermediate_size" });
  const moe = { ...expert, ...readExpertCounts(config), renormalize: true };
  const sharedExpert = readFfn(config, { widthKey: "shared_expert_intermediate_size" });
  return {
    ...readQwen35Common(config),
    feedForward(g, x, block) {
      const gate = g.activate(routerLogits(g, x, block.at("shared_expert_gate"), { experts: 1 }), "sigmoid");
      const shared = g.multiply(gatedFfn(g, x, block.at("shared_expert"), sharedExpert), gate);
      return g.add(shared, mixtureOfExperts(g, x, { block, router: block.at("gate") }, moe));
    },
  };
}

export const readQwen35Moe = readTextModel(withMultimodalRope(readQwen35MoeText), {
  tie_word_embeddings: false,
});
