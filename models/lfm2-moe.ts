/** LFM2 MoE: LFM2 with experts after its first few layers. The router scores with a sigmoid, not a softmax. */
import type { Fields } from "../src/fields.ts";
import { readDecoder, readLayerTypes } from "./blocks/decoder.ts";
import { readExpertCounts, routedExperts, routerLogits } from "./blocks/experts.ts";
import { gatedFfn, readFfn } from "./blocks/feed-forward.ts";
import { LIMITS } from "./blocks/limits.ts";
import { type LfmConfig, readLfm2Operators, withLfmDefaults } from "./lfm2.ts";

const DEFAULTS = {
  hidden_size: 2048,
  intermediate_size: 7168,
  moe_intermediate_size: 1792,
  num_dense_layers: 2,
  num_experts: 32,
  num_experts_per_tok: 4,
  use_expert_bias: true,
  norm_topk_prob: true,
  routed_scaling_factor: 1,
};

export function readLfm2Moe(file: Fields): LfmConfig {
  const config = withLfmDefaults(file, DEFAULTS).with({ hidden_act: "silu" });
  const ffn = readFfn(config);
  const moe = {
    ...readFfn(config, { widthKey: "moe_intermediate_size" }),
    ...readExpertCounts(config),
    renormalize: config.flag("norm_topk_prob"),
  };
  const denseLayers = config.count("num_dense_layers", LIMITS.layers, 0);
  const biased = config.flag("use_expert_bias");
  const scale = config.positive("routed_scaling_factor");
  return {
    ...readDecoder(config),
    operators: readLayerTypes(config, readLfm2Operators(config)),
    feedForward(g, x, block, index) {
      if (index < denseLayers) return gatedFfn(g, x, block, ffn);
      const routing = g.route(routerLogits(g, x, block.at("gate"), moe), {
        count: moe.expertsPerToken,
        renormalize: moe.renormalize,
        scoring: "sigmoid",
        selectionBias: biased ? block.tensor("expert_bias", [moe.experts]) : undefined,
      });
      return g.scale(routedExperts(g, x, { block, routing }, moe), scale);
    },
  };
}
