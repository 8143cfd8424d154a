/** LFM3: LFM2 with longer convolutions, sliding windows, a gate on each attention head, and a norm after each block. */

import type { Fields } from "../src/fields.ts";
import { attend, projectHeads, readHeads } from "./blocks/attention.ts";
import { readDecoder, readLayerTypes } from "./blocks/decoder.ts";
import { gatedFfn } from "./blocks/feed-forward.ts";
import { linear, rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import { readLayerRope } from "./blocks/rope.ts";
import { type LfmConfig, type Operator, readShortConvolution, withLfmDefaults } from "./lfm2.ts";

const DEFAULTS = {
  vocab_size: 128_000,
  hidden_size: 2048,
  intermediate_size: 7680,
  num_hidden_layers: 24,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  head_dim: 128,
  conv_L_cache: 7,
  sliding_window: 256,
  use_sandwich_norm: true,
  use_attention_gate: true,
  rope_parameters: {
    sliding_attention: { rope_theta: 10_000 },
    full_attention: { rope_type: "proportional", partial_rotary_factor: 0.5 },
  },
};

export function readLfm3(file: Fields): LfmConfig {
  const config = withLfmDefaults(file, DEFAULTS);
  // Each kind is read only if it occurs: a model with no sliding-window layer has no RoPE settings for one.
  const kinds = {
    conv: () => readShortConvolution(config),
    full_attention: () => readGatedAttention(config),
    sliding_attention: () => readGatedAttention(config, config.count("sliding_window", LIMITS.positions)),
  };
  const kindOf = (layer: number) => {
    if (layer % 4 === 2) return kinds.full_attention;
    return layer % 4 === 0 && layer > 0 ? kinds.sliding_attention : kinds.conv;
  };
  const width = config.count("intermediate_size", LIMITS.width);
  return {
    ...readDecoder(config),
    operators: readLayerTypes(config, kinds, kindOf).map((read) => read()),
    feedForward: (g, x, block) => gatedFfn(g, x, block, { width, activation: "silu" }),
    sandwichNorms: config.flag("use_sandwich_norm"),
  };
}

function readGatedAttention(config: Fields, window?: number): Operator {
  const decoder = readDecoder(config);
  const heads = { ...readHeads(config), window };
  const rope = readLayerRope(config, heads);
  const gated = config.flag("use_attention_gate");
  return (g, x, layer) => {
    const scope = layer.at("self_attn");
    const projections = projectHeads(g, x, scope, heads);
    // transformers renames the gate as it loads, and again as it saves.
    const gateName = scope.has("gate_proj.weight") ? "gate_proj" : "g_proj";
    const gate = gated && linear(g, x, scope.at(gateName), { width: heads.queryHeads });
    const attended = attend(g, projections, scope, { ...heads, rope, headNorm: rmsNorms(g, decoder) });
    const output = gate ? g.multiply(attended, g.activate(gate, "sigmoid")) : attended;
    return linear(g, output, scope.at("o_proj"), { width: x.width, bias: heads.outputBias });
  };
}
