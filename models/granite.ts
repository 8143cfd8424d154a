/** Granite: Llama with constant multipliers on the embedding, the attention scores, each sublayer and the logits. */

import type { Fields } from "../src/fields.ts";
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { attention } from "./blocks/attention.ts";
import { type DecoderConfig, findDecoder } from "./blocks/decoder.ts";
import { gatedFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { readLlama } from "./llama.ts";

const DEFAULTS = {
  embedding_multiplier: 1,
  attention_multiplier: 1,
  residual_multiplier: 1,
  logits_scaling: 1,
};

/** Takes the normalised residual stream, and gives what is added to the stream. */
export type GraniteSublayer = (g: Graph, x: Tensor, layer: Scope) => Tensor;

interface Multipliers {
  embeddingScale: number;
  scoreScale: number;
  blockScale: number;
  logitScale: number;
}

export interface GraniteConfig extends DecoderConfig, Multipliers {
  /** Each layer's token mixer: attention, or in Granite 4 perhaps Mamba-2. */
  mixers: GraniteSublayer[];
  /** Every layer runs all of these on the same input. */
  feedForwards: GraniteSublayer[];
}

export function readMultipliers(file: Fields): Multipliers {
  const config = file.withDefaults(DEFAULTS);
  return {
    embeddingScale: config.positive("embedding_multiplier"),
    scoreScale: config.positive("attention_multiplier"),
    blockScale: config.positive("residual_multiplier"),
    logitScale: 1 / config.positive("logits_scaling"),
  };
}

export function readGranite(config: Fields): GraniteConfig {
  const { ffn, ...llama } = readLlama(config);
  const multipliers = readMultipliers(config);
  const heads = { ...llama.attention, scale: multipliers.scoreScale };
  const mixer: GraniteSublayer = (g, x, layer) => attention(g, x, layer.at("self_attn"), heads);
  return {
    ...llama,
    ...multipliers,
    mixers: new Array(llama.layerCount).fill(mixer),
    feedForwards: [(g, x, layer) => gatedFfn(g, x, layer.at("mlp"), ffn)],
  };
}

export function granite(g: Graph, config: GraniteConfig, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, config);
  const addBlock = (x: Tensor, output: Tensor) => g.add(x, g.scale(output, config.blockScale));

  let x = g.scale(g.embed(embedding), config.embeddingScale);
  for (const [index, mixTokens] of config.mixers.entries()) {
    const layer = model.at("layers").at(index);
    x = addBlock(x, mixTokens(g, norm(x, layer.at("input_layernorm")), layer));
    const normed = norm(x, layer.at("post_attention_layernorm"));
    // The results are added one at a time, so that each sum is fused into a linear.
    for (const feedForward of config.feedForwards) x = addBlock(x, feedForward(g, normed, layer));
  }
  return g.scale(g.linear(norm(x, model.at("norm")), head), config.logitScale);
}
