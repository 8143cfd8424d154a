/** Granite MoE: Llama with experts, and a constant on the embedding, the scores, each block and the logits. */
import type { Graph, Scope, Tensor } from "../src/graph/index.ts";
import { type AttentionConfig, attention, readAttention } from "./blocks/attention.ts";
import type { Config } from "./blocks/config.ts";
import { type DecoderConfig, findDecoder, readDecoder } from "./blocks/decoder.ts";
import { type ExpertsConfig, mixtureOfExperts, readExpertCounts } from "./blocks/experts.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { rmsNorms } from "./blocks/layers.ts";
import { LLAMA_DEFAULTS } from "./llama.ts";

const DEFAULTS = {
  ...LLAMA_DEFAULTS,
  embedding_multiplier: 1,
  attention_multiplier: 1,
  residual_multiplier: 1,
  logits_scaling: 1,
  num_local_experts: 8,
  num_experts_per_tok: 2,
};

interface GraniteMoeConfig extends DecoderConfig {
  attention: AttentionConfig;
  moe: ExpertsConfig;
  embeddingScale: number;
  blockScale: number;
  logitScale: number;
}

export function readGraniteMoe(file: Config): GraniteMoeConfig {
  const config = file.withDefaults(DEFAULTS);
  return {
    ...readDecoder(config),
    attention: { ...readAttention(config), scale: config.positive("attention_multiplier") },
    // Granite takes the softmax of the chosen experts alone, which is the same as renormalising.
    moe: { ...readFfn(config), ...readExpertCounts(config), renormalize: true },
    embeddingScale: config.positive("embedding_multiplier"),
    blockScale: config.positive("residual_multiplier"),
    logitScale: 1 / config.positive("logits_scaling"),
  };
}

export function graniteMoe(g: Graph, config: GraniteMoeConfig, root: Scope): Tensor {
  const { model, embedding, head } = findDecoder(root, config);
  const norm = rmsNorms(g, config);
  const addBlock = (x: Tensor, output: Tensor) => g.add(x, g.scale(output, config.blockScale));

  let x = g.scale(g.embed(embedding), config.embeddingScale);
  for (const layer of model.layers(config.layerCount)) {
    const block = layer.at("block_sparse_moe");
    const router = block.at(block.has("router.weight") ? "router" : "router.layer");
    x = addBlock(
      x,
      attention(g, norm(x, layer.at("input_layernorm")), layer.at("self_attn"), config.attention),
    );
    x = addBlock(
      x,
      mixtureOfExperts(g, norm(x, layer.at("post_attention_layernorm")), { block, router }, config.moe),
    );
  }
  return g.scale(g.linear(norm(x, model.at("norm")), head), config.logitScale);
}
