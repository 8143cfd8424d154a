/** LFM2: most layers mix tokens with a short gated convolution, and the rest with attention. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { attention, readAttention } from "./blocks/attention.ts";
import { type DecoderConfig, findDecoder, readDecoder, readLayerTypes } from "./blocks/decoder.ts";
import { gatedFfn } from "./blocks/feed-forward.ts";
import { splitLinear } from "./blocks/fused.ts";
import { convolutionTaps, linear, rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";

const ALIASES = {
  rms_norm_eps: "norm_eps",
  tie_word_embeddings: "tie_embedding",
  intermediate_size: "block_ff_dim",
};

const LFM_DEFAULTS = {
  vocab_size: 65_536,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  num_key_value_heads: 8,
  max_position_embeddings: 128_000,
  rms_norm_eps: 1e-5,
  rope_theta: 1_000_000,
  tie_word_embeddings: true,
  conv_L_cache: 3,
};

const DEFAULTS = {
  hidden_size: 2560,
  intermediate_size: 12_288,
  block_auto_adjust_ff_dim: true,
  block_ffn_dim_multiplier: 1,
  block_multiple_of: 256,
};

const NAMES = { queryNorm: "q_layernorm", keyNorm: "k_layernorm", output: "out_proj" };

/** A layer's token mixer, a convolution or attention. `x` is already normalised. */
export type Operator = (g: Graph, x: Tensor, layer: Scope) => Tensor;

export interface LfmConfig extends DecoderConfig {
  /** One for each layer. */
  operators: Operator[];
  feedForward(g: Graph, x: Tensor, block: Scope, index: number): Tensor;
  /** Whether each block's output is normalised too. */
  sandwichNorms?: boolean;
}

export function withLfmDefaults(file: Fields, defaults: Record<string, unknown>): Fields {
  return file.withAliases(ALIASES).withDefaults({ ...LFM_DEFAULTS, ...defaults });
}

export function readLfm2(file: Fields): LfmConfig {
  const config = withLfmDefaults(file, DEFAULTS);
  const kinds = readLfm2Operators(config);
  const listed = config.list("full_attn_idxs", (layers, index) => layers.count(index, LIMITS.layers, 0));
  const attends = (layer: number) => !config.has("full_attn_idxs") || listed.includes(layer);
  const width = readAdjustedWidth(config);
  return {
    ...readDecoder(config),
    operators: readLayerTypes(config, kinds, (layer) => (attends(layer) ? kinds.full_attention : kinds.conv)),
    feedForward: (g, x, block) => gatedFfn(g, x, block, { width, activation: "silu" }),
  };
}

/** Llama's original rule for the SwiGLU width: two thirds of the config's, times a multiplier, rounded up. */
function readAdjustedWidth(config: Fields): number {
  const given = config.count("intermediate_size", LIMITS.width);
  if (!config.flag("block_auto_adjust_ff_dim")) return given;
  const width = Math.floor((2 * given) / 3);
  if (!config.has("block_ffn_dim_multiplier")) return width;
  const multiple = config.count("block_multiple_of", LIMITS.width);
  return multiple * Math.ceil(Math.floor(config.positive("block_ffn_dim_multiplier") * width) / multiple);
}

export function readLfm2Operators(config: Fields): Record<"conv" | "full_attention", Operator> {
  const decoder = readDecoder(config);
  const heads = { ...readAttention(config), inputBias: false, outputBias: false, names: NAMES };
  return {
    conv: readShortConvolution(config),
    full_attention: (g, x, layer) =>
      attention(g, x, layer.at("self_attn"), { ...heads, headNorm: rmsNorms(g, decoder) }),
  };
}

export function readShortConvolution(config: Fields): Operator {
  const taps = config.count("conv_L_cache", LIMITS.taps);
  const bias = config.flag("conv_bias");
  return (g, x, layer) => {
    const { width } = x;
    const next = splitLinear(g, x, layer.at("conv.in_proj"), { width: 3 * width, bias });
    const [inputGate, outputGate, values] = [next(width), next(width), next(width)];
    const filter = layer.at("conv.conv");
    const mixed = g.convolve(g.multiply(inputGate, values), convolutionTaps(filter, width, taps), {
      bias: bias ? filter.bias(width) : undefined,
    });
    return linear(g, g.multiply(mixed, outputGate), layer.at("conv.out_proj"), { width, bias });
  };
}

export function lfm(g: Graph, config: LfmConfig, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, config);
  const finish = (output: Tensor, scope: Scope) => (config.sandwichNorms ? norm(output, scope) : output);

  let x = g.embed(embedding);
  for (const [index, operator] of config.operators.entries()) {
    const layer = model.at("layers").at(index);
    const mixed = operator(g, norm(x, layer.at("operator_norm")), layer);
    x = g.add(x, finish(mixed, layer.at("post_operator_norm")));
    const transformed = config.feedForward(g, norm(x, layer.at("ffn_norm")), layer.at("feed_forward"), index);
    x = g.add(x, finish(transformed, layer.at("post_ffn_norm")));
  }
  return g.linear(norm(x, model.at("embedding_norm")), head);
}
