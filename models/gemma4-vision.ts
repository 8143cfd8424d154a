/**
 * The image encoder of Gemma 4. It reads the image in its own proportions, through layers like the text model's with RoPE
 * over x and y, and each block of patches is averaged to a token.
 */

import { type Fields, oneOf } from "../src/fields.ts";
import { filled, type Graph, type Rope, type Scope, type Tensor } from "../src/graph/index.ts";
import { linear, linearWeights, rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import {
  findScope,
  type Patches,
  readPixelSettings,
  requireSame,
  type Size,
  type Vision,
  type VisionFiles,
  wholeView,
} from "./blocks/vision.ts";
import { attendToView, axialPairs, meanOfBlock, padHeads, readVit } from "./blocks/vit.ts";

const ENCODER_DEFAULTS = {
  hidden_size: 768,
  intermediate_size: 3072,
  num_hidden_layers: 16,
  num_attention_heads: 12,
  num_key_value_heads: 12,
  head_dim: 64,
  hidden_activation: "gelu_pytorch_tanh",
  rms_norm_eps: 1e-6,
  pooling_kernel_size: 3,
  patch_size: 16,
  position_embedding_size: 10_240,
};
const PROCESSOR_DEFAULTS = {
  resample: 3,
  do_normalize: false,
  image_mean: [0],
  image_std: [1],
  max_soft_tokens: 280,
};
const FEWEST_TOKENS = 70;
const aTokenBudget = oneOf(FEWEST_TOKENS, 140, 280, 560, 1120);
const MAX_BLOCK_SIZE = 8;

const PLACEHOLDER = "<|image|>";

function readEncoder(file: Fields) {
  const config = file.withDefaults(ENCODER_DEFAULTS);
  const vit = readVit(config.withAliases({ hidden_act: "hidden_activation" }));
  return {
    ...vit,
    epsilon: config.positive("rms_norm_eps"),
    keyHeads: config.count("num_key_value_heads", vit.heads.count),
    theta: config.section("rope_parameters").withDefaults({ rope_theta: 100 }).positive("rope_theta"),
    blockSize: config.count("pooling_kernel_size", MAX_BLOCK_SIZE),
    positions: config.count("position_embedding_size", LIMITS.vocabulary),
    clips: config.flag("use_clipped_linears"),
    standardizes: config.flag("standardize"),
  };
}
type Encoder = ReturnType<typeof readEncoder>;

export function gemma4Vision({ config, root, hiddenSize, ...files }: VisionFiles): Vision {
  const processor = files.processor.withDefaults(PROCESSOR_DEFAULTS);
  const encoder = readEncoder(config.section("vision_config"));
  const { patchSize, blockSize, epsilon } = encoder;
  requireSame(processor, "patch_size", patchSize);
  requireSame(processor, "pooling_kernel_size", blockSize);
  const maxTokens = processor.required("max_soft_tokens", aTokenBudget);
  const { filter, scales, offsets } = readPixelSettings(processor);
  const text = config.section("text_config");

  const tower = findScope(root, ["model.vision_tower", "vision_tower"], "patch_embedder.input_proj.weight");
  const embedder = findScope(root, ["model.embed_vision", "embed_vision"], "embedding_projection.weight");
  return {
    filter,
    // The model itself moves the processor's values from [0, 1] to [-1, 1].
    scales: scales.map((scale) => 2 * scale),
    offsets: offsets.map((offset) => 2 * offset - 1),
    patchSize,
    blockSize,
    maxTokens,
    placeholder: PLACEHOLDER,
    tokenId: config.withDefaults({ image_token_id: 258_880 }).count("image_token_id", LIMITS.vocabulary, 0),
    embeddedId: text.has("pad_token_id") ? text.count("pad_token_id", LIMITS.vocabulary, 0) : 0,
    layOut: (image, { isLowDetail }) => ({
      views: [wholeView(fit(image, isLowDetail ? FEWEST_TOKENS : maxTokens, patchSize * blockSize))],
      markup: `<|image>${PLACEHOLDER}<image|>`,
    }),
    encode: (g, patches) => [encode(g, patches, tower, encoder)],
    project: (g, blocks) =>
      blocks.map((block) => {
        const width = encoder.hiddenSize;
        let x = g.scale(meanOfBlock(g, block, width), Math.sqrt(width));
        if (encoder.standardizes)
          x = g.multiply(
            g.subtract(x, tower.tensor("std_bias", [width])),
            tower.tensor("std_scale", [width]),
          );
        const normed = g.rmsNorm(x, { gain: filled(width, 1), epsilon });
        return linear(g, normed, embedder.at("embedding_projection"), { width: hiddenSize });
      }),
    seesWholeImages: text.is("use_bidirectional_attention", "vision") ? (window) => !!window : undefined,
  };
}

/** The largest size of whole blocks, in about the image's proportions, that has at most `tokens` blocks. */
function fit({ width, height }: Size, tokens: number, blockPixels: number): Size {
  const factor = Math.sqrt((tokens * blockPixels ** 2) / (width * height));
  let [across, down] = [
    Math.floor((factor * width) / blockPixels),
    Math.floor((factor * height) / blockPixels),
  ];
  if (down === 0) [across, down] = [Math.min(Math.floor(width / height), tokens), 1];
  if (across === 0) [across, down] = [1, Math.min(Math.floor(height / width), tokens)];
  return { width: across * blockPixels, height: down * blockPixels };
}

function encode(g: Graph, patches: Patches, tower: Scope, config: Encoder): Tensor {
  const { hiddenSize: width, positions, ffn } = config;
  const norm = rmsNorms(g, config);
  const rope = patches.rope(axialPairs(config.heads, config.theta, ["x", "y"]));
  const embedder = tower.at("patch_embedder");
  const pixels = patches.pixels({ frames: 1, isChannelLast: true });
  // One table holds the rows for x, and then those for y.
  const extent = { experts: 1, rows: 2 * positions, columns: width };
  const table = embedder.reshaped("position_embedding_table", [[2, positions, width]], extent);
  const lookUp = (first: number, axis: "x" | "y") =>
    g.embed(
      { ...table, exact: true },
      patches.each((place) => first + Math.min(place[axis], positions - 1)),
    );

  let x = g.linear(pixels, {
    ...linearWeights(pixels, embedder.at("input_proj"), { width }).weight,
    exact: true,
  });
  x = g.add(g.add(x, lookUp(0, "x")), lookUp(positions, "y"));
  for (const layer of tower.at("encoder").layers(config.layerCount)) {
    const project = (input: Tensor, name: string, width: number) =>
      clippedLinear(g, input, layer.at(name), { ...config, width });
    const attended = attention(g, norm(x, layer.at("input_layernorm")), layer.at("self_attn"), {
      ...config,
      rope,
    });
    x = g.add(x, norm(project(attended, "self_attn.o_proj", width), layer.at("post_attention_layernorm")));
    const normed = norm(x, layer.at("pre_feedforward_layernorm"));
    const gate = g.activate(project(normed, "mlp.gate_proj", ffn.width), ffn.activation);
    const hidden = g.multiply(gate, project(normed, "mlp.up_proj", ffn.width));
    x = g.add(x, norm(project(hidden, "mlp.down_proj", width), layer.at("post_feedforward_layernorm")));
  }
  return x;
}

function attention(g: Graph, x: Tensor, scope: Scope, config: Encoder & { rope: Rope }): Tensor {
  const { heads, keyHeads, rope } = config;
  const { size, paddedSize } = heads;
  // A head is [x][y], each with its pairs half of it apart. RoPE wants all pairs half a padded head apart.
  const paired = [0, paddedSize / 2, size / 4, paddedSize / 2 + size / 4];
  // Padding lowers a head's mean square by `share`. The norm's epsilon follows it, and its result is scaled back.
  const share = size / paddedSize;
  const epsilon = share * config.epsilon;
  const project = (name: string, count: number, starts?: number[]) =>
    clippedLinear(g, x, scope.at(name), { ...config, width: count * size, starts: starts ?? [0] });
  const position = (name: string, count: number) => {
    const gain = padHeads(scope.at(`${name}_norm`).weight(size), heads, paired);
    return g.rotate(g.rmsNorm(project(`${name}_proj`, count, paired), { gain, epsilon }), rope);
  };
  const projections = {
    query: position("q", heads.count),
    key: position("k", keyHeads),
    value: g.rmsNorm(project("v_proj", keyHeads), { gain: filled(paddedSize, Math.sqrt(share)), epsilon }),
  };
  return attendToView(g, projections, { heads, scale: share });
}

/** With `starts`, the outputs are heads, which `padHeads` lays out. */
function clippedLinear(
  g: Graph,
  x: Tensor,
  scope: Scope,
  { width, starts, heads, clips }: Encoder & { width: number; starts?: number[] },
): Tensor {
  const bound = (name: string) => scope.vector(name, [], [1]);
  const clip = (values: Tensor, side: string) =>
    clips ? g.clampBetween(values, bound(`${side}_min`), bound(`${side}_max`)) : values;
  const { weight } = linearWeights(x, scope.at("linear"), { width });
  return clip(g.linear(clip(x, "input"), starts ? padHeads(weight, heads, starts) : weight), "output");
}
