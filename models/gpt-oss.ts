/** gpt-oss: attention sinks, a sliding window on every other layer, and experts with biases and a clamped GLU. */

import type { Fields } from "../src/fields.ts";
import { everyOtherRow, type Graph, type Scope, type Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readAttention, readWindows } from "./blocks/attention.ts";
import { type DecoderConfig, preNormDecoder, readDecoder } from "./blocks/decoder.ts";
import { type ExpertCounts, readExpertCounts, routerLogits } from "./blocks/experts.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";

const DEFAULTS = {
  vocab_size: 201_088,
  hidden_size: 2880,
  intermediate_size: 2880,
  num_hidden_layers: 36,
  num_attention_heads: 64,
  num_key_value_heads: 8,
  head_dim: 64,
  attention_bias: true,
  sliding_window: 128,
  max_position_embeddings: 131_072,
  rms_norm_eps: 1e-5,
  rope_theta: 150_000,
  rope_parameters: { rope_type: "yarn", factor: 32, truncate: false, original_max_position_embeddings: 4096 },
  num_experts: 128,
  num_experts_per_tok: 4,
  swiglu_alpha: 1.702,
  swiglu_limit: 7,
};

/**
 * The share of the layers, from the first on, whose inputs stay out of int8. YaRN's factor makes the attention scores
 * 1.8 times as large, and attention that sharp amplifies a rounding error from layer to layer. The experts cost more
 * time than the attention's projections, and add less error.
 */
const FLOAT_SHARES = { attention: 1 / 2, experts: 1 / 6 };

interface MoeConfig extends ExpertCounts {
  floatInputs?: boolean;
  width: number;
  glu: { limit: number; sharpness: number };
}

interface GptOssConfig extends DecoderConfig {
  attention: AttentionConfig;
  windows: (number | undefined)[];
  moe: MoeConfig;
}

export function readGptOss(file: Fields): GptOssConfig {
  const config = file.withDefaults(DEFAULTS);
  return {
    ...readDecoder(config),
    attention: readAttention(config),
    windows: readWindows(config, (layer) => layer % 2 === 0),
    moe: {
      ...readExpertCounts(config),
      width: config.count("intermediate_size", LIMITS.width),
      glu: { limit: config.positive("swiglu_limit"), sharpness: config.positive("swiglu_alpha") },
    },
  };
}

export function gptOss(g: Graph, config: GptOssConfig, root: Scope): Tensor {
  const isEarly = (index: number, share: number) => index < Math.floor(share * config.layerCount);
  return preNormDecoder(g, root, config, {
    norm: rmsNorms(g, config),
    mixTokens(x, layer, index) {
      const scope = layer.at("self_attn");
      const sinks = scope.tensor("sinks", [config.attention.queryHeads]);
      const floatInputs = isEarly(index, FLOAT_SHARES.attention);
      return attention(g, x, scope, {
        ...config.attention,
        window: config.windows[index],
        sinks,
        floatInputs,
      });
    },
    feedForward: (x, layer, index) =>
      clampedExperts(g, x, layer.at("mlp"), {
        ...config.moe,
        floatInputs: isEarly(index, FLOAT_SHARES.experts),
      }),
  });
}

function clampedExperts(g: Graph, x: Tensor, block: Scope, config: MoeConfig): Tensor {
  const { experts, width, floatInputs } = config;
  const logits = routerLogits(g, x, block.at("router"), { experts, bias: true });
  const routing = g.route(logits, { count: config.expertsPerToken, renormalize: true });
  const stack = (name: string, rows: number, columns: number) => ({
    weight: {
      ...block.tensor(`experts.${name}`, [experts, rows, columns], { transposed: true }),
      floatInputs,
    },
    bias: block.vectors(`experts.${name}_bias`, experts, rows),
  });

  // Gate and up are interleaved in the rows of one matrix.
  const gateUp = stack("gate_up_proj", 2 * width, x.width);
  const half = (parity: number) =>
    g.linear(x, everyOtherRow(gateUp.weight, parity), { bias: everyOtherRow(gateUp.bias, parity), routing });
  const hidden = g.clampedGlu(half(0), half(1), config.glu);
  const down = stack("down_proj", x.width, width);
  return g.mix(g.linear(hidden, down.weight, { bias: down.bias, routing }), routing);
}
