/** Grouped-query attention with rotary positions, and the config keys that shape it. */
import type { Graph, Rope, Scope, Tensor } from "../../src/graph/index.ts";
import { type Config, LIMITS } from "./config.ts";
import { linear, type Normalize } from "./layers.ts";
import { readRope } from "./rope.ts";

export interface Heads {
  queryHeads: number;
  keyHeads: number;
  headSize: number;
  /** Whether the query, key and value projections have biases. */
  inputBias: boolean;
  outputBias: boolean;
}

export interface AttentionConfig extends Heads {
  /** Without it, the layer knows positions only through the causal mask. */
  rope?: Rope;
  /** Multiplies the scores. The default is `headSize ** -0.5`. */
  scale?: number;
  window?: number;
  /** Scores become `softCap * tanh(score / softCap)`. */
  softCap?: number;
  /** Applied to each query and key head before it is rotated. */
  headNorm?: Normalize;
}

export function attention(g: Graph, x: Tensor, scope: Scope, config: AttentionConfig): Tensor {
  const { queryHeads, keyHeads, headSize, rope, scale, window, softCap, headNorm } = config;
  const project = (name: string, heads: number) =>
    linear(g, x, scope.at(name), { width: heads * headSize, bias: config.inputBias });
  const position = (heads: Tensor, norm: string) => {
    const normed = headNorm?.(heads, scope.at(norm), headSize) ?? heads;
    return rope ? g.rotate(normed, rope) : normed;
  };

  const query = project("q_proj", queryHeads);
  const key = project("k_proj", keyHeads);
  const value = project("v_proj", keyHeads);
  const attended = g.attention({
    query: position(query, "q_norm"),
    key: position(key, "k_norm"),
    value,
    headSize,
    scale,
    window,
    softCap,
  });
  return linear(g, attended, scope.at("o_proj"), { width: x.width, bias: config.outputBias });
}

/** For models whose layers all rotate alike. */
export function readAttention(config: Config): AttentionConfig {
  const heads = readHeads(config);
  return { ...heads, rope: readRope(config, heads.headSize) };
}

/** The window of a family that has one for all its layers, or none. */
export function readWindow(config: Config): number | undefined {
  return config.has("sliding_window") ? config.count("sliding_window", LIMITS.positions) : undefined;
}

export function readHeads(config: Config): Heads {
  const causalOnly = "only causal attention is supported";
  if (config.flag("use_bidirectional_attention"))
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

/**
 * Each layer's window, or undefined where it sees everything. transformers 5 lists `layer_types`; in
 * older files a rule of the family, `slides`, says which layers have a window.
 */
export function readWindows(config: Config, slides: (layer: number) => boolean): (number | undefined)[] {
  const length = config.count("num_hidden_layers", LIMITS.layers);
  const kinds = { full_attention: false, sliding_attention: true };
  const sliding = config.has("layer_types")
    ? config.list("layer_types", (types, index) => types.choice(index, kinds))
    : Array.from({ length }, (_, layer) => slides(layer));
  if (sliding.length !== length)
    throw config.invalid("layer_types", `a list of ${length}, one for each layer`);
  return sliding.map((isSliding) =>
    isSliding ? config.count("sliding_window", LIMITS.positions) : undefined,
  );
}
