/**
 * The image encoder of Qwen3-VL and Qwen3.5. It reads the image at about its own size, with interpolated position
 * embeddings and RoPE over y and x, and an MLP merges each block of patches to a token. In Qwen3-VL, some earlier layers
 * have mergers too (DeepStack).
 */

import type { Fields } from "../src/fields.ts";
import { type Graph, type Scope, sliceRows, type Tensor } from "../src/graph/index.ts";
import { layerNorm, linear, linearWeights } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import { ropeParameters } from "./blocks/rope.ts";
import {
  findScope,
  type Patches,
  type Place,
  readPixelSettings,
  requireSame,
  type Size,
  type Vision,
  type VisionFiles,
  wholeView,
} from "./blocks/vision.ts";
import { axialPairs, embedPatches, mlp, paddedFfnWidth, readVit, vitAttention } from "./blocks/vit.ts";

const QWEN3_VL = {
  image_token_id: 151_655,
  mrope_section: [24, 20, 20],
  deepstack_visual_indexes: [8, 16, 24],
};
const QWEN35 = { image_token_id: 248_056, mrope_section: [11, 11, 10] };
const ENCODER_DEFAULTS = {
  depth: 27,
  hidden_size: 1152,
  hidden_act: "gelu_pytorch_tanh",
  intermediate_size: 4304,
  num_heads: 16,
  patch_size: 16,
  spatial_merge_size: 2,
  temporal_patch_size: 2,
  num_position_embeddings: 2304,
};
const ALIASES = { num_hidden_layers: "depth", num_attention_heads: "num_heads", num_channels: "in_channels" };
const PROCESSOR_DEFAULTS = {
  resample: 3,
  image_mean: [0.48145466, 0.4578275, 0.40821073],
  image_std: [0.26862954, 0.26130258, 0.27577711],
};
const SIZE_DEFAULTS = { shortest_edge: 56 * 56, longest_edge: 28 * 28 * 1280 };
const MAX_BLOCK_SIZE = 8;
const MAX_FRAMES = 8;

/**
 * The published processors allow 16,384 tokens an image. Ours takes at most this share of the context, and no more than
 * keeps each activation within the buffer that every GPU binds.
 */
const CONTEXT_SHARE = 1 / 4;
const MAX_ACTIVATION_VALUES = 2 ** 25;

const PLACEHOLDER = "<|image_pad|>";

function readEncoder(file: Fields, { hasDeepStack }: { hasDeepStack: boolean }) {
  const config = file.withDefaults(ENCODER_DEFAULTS).withAliases(ALIASES);
  const vit = readVit(config);
  const deepLayers = config
    .withDefaults(QWEN3_VL)
    .list("deepstack_visual_indexes", (layers, index) => layers.count(index, LIMITS.layers, 0));
  return {
    ...vit,
    frames: config.count("temporal_patch_size", MAX_FRAMES),
    blockSize: config.count("spatial_merge_size", MAX_BLOCK_SIZE),
    positions: config.count("num_position_embeddings", LIMITS.vocabulary),
    theta: config.section("rope_parameters").withDefaults({ rope_theta: 10_000 }).positive("rope_theta"),
    deepLayers: hasDeepStack ? deepLayers : [],
  };
}
type Encoder = ReturnType<typeof readEncoder>;

export function qwen3Vision({ config, root, hiddenSize, contextLength, ...files }: VisionFiles): Vision {
  const isVl = config.text("model_type").startsWith("qwen3_vl");
  const defaults = isVl ? QWEN3_VL : QWEN35;
  const encoder = readEncoder(config.section("vision_config"), { hasDeepStack: isVl });
  const { patchSize, blockSize, heads, epsilon } = encoder;
  const processor = files.processor.withDefaults(PROCESSOR_DEFAULTS);
  requireSame(processor, "patch_size", patchSize);
  requireSame(processor, "merge_size", blockSize);
  const sections = ropeParameters(config.section("text_config"))
    .withDefaults(defaults)
    .list("mrope_section", (counts, axis) => counts.count(axis, LIMITS.headSize, 0));

  const blockPixels = patchSize * blockSize;
  const widest = Math.max(paddedFfnWidth(encoder.ffn.width), 3 * heads.count * heads.paddedSize);
  const roomTokens = Math.min(CONTEXT_SHARE * contextLength, MAX_ACTIVATION_VALUES / widest / blockSize ** 2);
  const areaOf = (key: string, olderKey: string) =>
    processor.has(olderKey)
      ? processor.positive(olderKey)
      : processor.section("size").withDefaults(SIZE_DEFAULTS).positive(key);
  const maxTokens = Math.max(1, Math.floor(roomTokens));
  const most = Math.min(areaOf("longest_edge", "max_pixels"), maxTokens * blockPixels ** 2);
  const least = Math.min(areaOf("shortest_edge", "min_pixels"), most);

  const visual = findScope(root, ["model.visual", "visual", "vision_tower"], "patch_embed.proj.weight");
  const merge = (g: Graph, block: Tensor, merger: Scope) => {
    const sizes = { width: block.width, activation: "gelu", outputWidth: hiddenSize } as const;
    return mlp(g, block, [merger.at("linear_fc1"), merger.at("linear_fc2")], sizes);
  };
  const deepMergers = encoder.deepLayers
    .map((layer, index) => ({ layer, merger: visual.at("deepstack_merger_list").at(index) }))
    .sort((a, b) => a.layer - b.layer)
    .map(({ merger }) => merger);
  return {
    ...readPixelSettings(processor),
    patchSize,
    blockSize,
    maxTokens,
    placeholder: PLACEHOLDER,
    inline: `<|vision_start|>${PLACEHOLDER}<|vision_end|>`,
    tokenId: config.withDefaults(defaults).count("image_token_id", LIMITS.vocabulary, 0),
    layOut: (image, { isLowDetail }) => ({
      views: [wholeView(fit(image, { least, most: isLowDetail ? least : most, blockPixels, maxTokens }))],
      markup: PLACEHOLDER,
    }),
    encode: (g, patches) => encode(g, patches, visual, encoder),
    // `encode` has normalised the last layer's output per patch. DeepStack's outputs are normalised here, per block.
    project: (g, blocks) =>
      blocks.map((block, index) => {
        const merger = deepMergers[index - 1];
        return merger
          ? merge(g, layerNorm(g, block, merger.at("norm"), epsilon), merger)
          : merge(g, block, visual.at("merger"));
      }),
    ropeAxisOf: (pair) =>
      pair < 3 * (sections[pair % 3] ?? 0) ? (([undefined, "y", "x"] as const)[pair % 3] ?? "time") : "time",
  };
}

/** Python's `round`, which takes a half to the even side. */
const roundToEven = (value: number) => (value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** The nearest size of whole blocks whose area lies between `least` and `most` pixels. */
function fit(
  { width, height }: Size,
  { least, most, blockPixels, maxTokens }: Record<"least" | "most" | "blockPixels" | "maxTokens", number>,
): Size {
  let blocksOf = (side: number) => roundToEven(side / blockPixels);
  const area = blocksOf(width) * blocksOf(height) * blockPixels ** 2;
  if (area > most)
    blocksOf = (side) => Math.max(1, Math.floor(side / Math.sqrt((height * width) / most) / blockPixels));
  else if (area < least)
    blocksOf = (side) => Math.ceil((side * Math.sqrt(least / (height * width))) / blockPixels);
  // Rounding a side up may pass the limit, as with a thin strip, which transformers refuses. The longer side gives way.
  const shorter = Math.min(blocksOf(Math.min(width, height)), Math.floor(Math.sqrt(maxTokens)));
  const longer = Math.min(blocksOf(Math.max(width, height)), Math.floor(maxTokens / shorter));
  const [across, down] = width >= height ? [longer, shorter] : [shorter, longer];
  return { width: across * blockPixels, height: down * blockPixels };
}

/** Gives the last layer's output, and then those for DeepStack. */
function encode(g: Graph, patches: Patches, visual: Scope, config: Encoder): Tensor[] {
  const { hiddenSize: width, heads, epsilon } = config;
  const rope = patches.rope(axialPairs(heads, config.theta, ["y", "x"]));
  const deep: Tensor[] = [];
  const embedded = embedPatches(g, patches, visual.at("patch_embed.proj"), config);
  let x = g.add(embedded, embedPlaces(g, patches, visual.at("pos_embed"), config));
  for (let index = 0; index < config.layerCount; index++) {
    const layer = visual.at("blocks").at(index);
    const { weight } = linearWeights(x, layer.at("attn.qkv"), { width: 3 * width });
    const third = (part: number) => ({
      weight: sliceRows(weight, part * width, width),
      bias: sliceRows(layer.at("attn.qkv").bias(3 * width), part * width, width),
    });
    const normed = layerNorm(g, x, layer.at("norm1"), epsilon);
    const attended = vitAttention(g, normed, [third(0), third(1), third(2)], { heads, rope });
    x = g.add(x, linear(g, attended, layer.at("attn.proj"), { width, bias: true }));
    const scopes = [layer.at("mlp.linear_fc1"), layer.at("mlp.linear_fc2")] as const;
    x = g.add(x, mlp(g, layerNorm(g, x, layer.at("norm2"), epsilon), scopes, config.ffn));
    if (config.deepLayers.includes(index)) deep.push(x);
  }
  return [layerNorm(g, x, visual.at("merger.norm"), epsilon), ...deep];
}

/** The table is a square grid, which is stretched over the view corner to corner, with bilinear interpolation. */
function embedPlaces(g: Graph, patches: Patches, scope: Scope, { positions, hiddenSize }: Encoder): Tensor {
  const table = { ...scope.weight(positions, hiddenSize), exact: true };
  const side = Math.floor(Math.sqrt(positions));
  const tapOf = (place: number, length: number, step: number) => {
    const exact = Math.fround((place * (side - 1)) / Math.max(length - 1, 1));
    const index = Math.floor(exact) + step;
    return { index: Math.min(index, side - 1), weight: 1 - Math.abs(exact - index) };
  };
  const corners = [0, 1, 2, 3].map((corner) => {
    const across = ({ x, width }: Place) => tapOf(x, width, corner % 2);
    const down = ({ y, height }: Place) => tapOf(y, height, corner >> 1);
    const indices = patches.each((place) => down(place).index * side + across(place).index);
    const weights = patches.each((place) => down(place).weight * across(place).weight);
    return g.multiply(g.embed(table, indices), weights);
  });
  return corners.reduce((sum, corner) => g.add(sum, corner));
}
