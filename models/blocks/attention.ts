/** Grouped-query attention (GQA) with RoPE, and the config keys that shape it. */

import type { Fields } from "../../src/fields.ts";
import type { Graph, Rope, Scope, Scoring, Tensor } from "../../src/graph/index.ts";
import { readLayerTypes } from "./decoder.ts";
import { type LinearConfig, linear, type Normalize } from "./layers.ts";
import { LIMITS } from "./limits.ts";
import { type RopeOptions, readRope } from "./rope.ts";

export interface Heads extends Pick<LinearConfig, "floatInputs"> {
  queryHeads: number;
  keyHeads: number;
  headSize: number;
  /** Whether the query, key and value projections have biases. */
  inputBias: boolean;
  outputBias: boolean;
}

export interface AttentionConfig extends Heads, Scoring {
  /** Without RoPE (NoPE), the layer knows positions only through the causal mask. */
  rope?: Rope;
  /** Multiplies the scores. The default is `headSize ** -0.5`. */
  scale?: number;
  window?: number;
  /** QK norm, applied to each query and key head before RoPE. */
  headNorm?: Normalize;
  names?: typeof NAMES;
}

const NAMES = { queryNorm: "q_norm", keyNorm: "k_norm", output: "o_proj" };

export interface Projections {
  query: Tensor;
  key: Tensor;
  value: Tensor;
}

/** A whole attention layer. A family that differs in the middle calls `projectHeads`, `attend` and `linear` itself. */
export function attention(g: Graph, x: Tensor, scope: Scope, config: AttentionConfig): Tensor {
  const attended = attend(g, projectHeads(g, x, scope, config), scope, config);
  return linear(g, attended, scope.at((config.names ?? NAMES).output), {
    width: x.width,
    bias: config.outputBias,
    floatInputs: config.floatInputs,
  });
}

export function projectHeads(g: Graph, x: Tensor, scope: Scope, config: Heads): Projections {
  const { headSize, inputBias: bias, floatInputs } = config;
  const project = (name: string, heads: number) =>
    linear(g, x, scope.at(name), { width: heads * headSize, bias, floatInputs });
  return {
    query: project("q_proj", config.queryHeads),
    key: project("k_proj", config.keyHeads),
    value: project("v_proj", config.keyHeads),
  };
}

/** Applies QK norm and RoPE, and then attention. */
export function attend(
  g: Graph,
  { query, key, value }: Projections,
  scope: Scope,
  config: AttentionConfig,
): Tensor {
  const {
    headSize,
    rope,
    headNorm,
    names = NAMES,
    scale,
    window,
    bidirectional,
    softCap,
    sinks,
    positionScale,
  } = config;
  const position = (heads: Tensor, norm: string) => {
    const normed = headNorm?.(heads, scope.at(norm), headSize) ?? heads;
    return rope ? g.rotate(normed, rope, headSize) : normed;
  };
  const positioned = { query: position(query, names.queryNorm), key: position(key, names.keyNorm) };
  return g.attention({
    ...positioned,
    value,
    headSize,
    scale,
    window,
    bidirectional,
    softCap,
    sinks,
    positionScale,
    // A trained bias may be far larger than the rest of a query or a key.
    floatScores: config.inputBias,
  });
}

/** For models whose layers all have the same RoPE. */
export function readAttention(config: Fields, options?: RopeOptions): AttentionConfig {
  const heads = readHeads(config);
  return { ...heads, rope: readRope(config, heads.headSize, options) };
}

/** The sliding window of a family that has one for all its layers, or none. */
export function readWindow(config: Fields): number | undefined {
  return config.has("sliding_window") ? config.count("sliding_window", LIMITS.positions) : undefined;
}

export function readHeads(config: Fields): Heads {
  const causalOnly = "only causal attention is supported";
  if (config.has("use_bidirectional_attention") && !config.is("use_bidirectional_attention", false))
    throw config.unsupported("use_bidirectional_attention", causalOnly);
  if (config.has("is_causal") && !config.flag("is_causal")) throw config.unsupported("is_causal", causalOnly);

  const queryHeads = config.count("num_attention_heads", LIMITS.heads);
  const keyHeads = config.has("num_key_value_heads")
    ? config.count("num_key_value_heads", LIMITS.heads)
    : queryHeads;
  if (queryHeads % keyHeads !== 0) {
    throw config.invalid("num_key_value_heads", `a divisor of the ${queryHeads} attention heads`);
  }
  const headSize = config.has("head_dim")
    ? config.count("head_dim", LIMITS.headSize)
    : Math.floor(config.count("hidden_size", LIMITS.width, queryHeads) / queryHeads);
  const bias = config.flag("attention_bias");
  return { queryHeads, keyHeads, headSize, inputBias: bias, outputBias: bias };
}

/** Each layer's sliding window, or undefined for full attention. `slides` decides if there is no `layer_types`. */
export function readWindows(config: Fields, slides: (layer: number) => boolean): (number | undefined)[] {
  return readLayerTypes(config, { full_attention: false, sliding_attention: true }, slides).map(
    (isSliding) => (isSliding ? config.count("sliding_window", LIMITS.positions) : undefined),
  );
}
