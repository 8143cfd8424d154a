/** The parts of a vision transformer (ViT), and SigLIP, which is a plain one. */

import type { Fields } from "../../src/fields.ts";
import {
  type Graph,
  HEAD_MULTIPLE,
  type Rope,
  requireThat,
  type Scope,
  sliceRows,
  type Tensor,
  type Weight,
} from "../../src/graph/index.ts";
import { type FfnConfig, readFfn } from "./feed-forward.ts";
import { layerNorm, linear, linearWeights } from "./layers.ts";
import { LIMITS } from "./limits.ts";
import { MAX_SIDE, type Patches } from "./vision.ts";

const MAX_PATCH_SIZE = 64;
/** Only a matrix with a multiple of this many inputs is quantised. */
const QUANTIZED_MULTIPLE = 64;

export interface VitConfig {
  hiddenSize: number;
  layerCount: number;
  patchSize: number;
  heads: PaddedHeads;
  ffn: FfnConfig;
  epsilon: number;
}

export function readVit(config: Fields): VitConfig {
  if (config.has("num_channels") && !config.is("num_channels", 3))
    throw config.unsupported("num_channels", "images have three channels");
  const hiddenSize = config.count("hidden_size", LIMITS.width);
  const count = config.count("num_attention_heads", LIMITS.heads);
  const headSize = config.has("head_dim") ? config.count("head_dim", LIMITS.headSize) : hiddenSize / count;
  return {
    hiddenSize,
    layerCount: config.count("num_hidden_layers", LIMITS.layers),
    patchSize: config.count("patch_size", MAX_PATCH_SIZE),
    heads: paddedHeads(count, headSize),
    ffn: readFfn(config),
    epsilon: config.withDefaults({ layer_norm_eps: 1e-6 }).positive("layer_norm_eps"),
  };
}

/** Heads such as SigLIP's, of 72 values, are padded with zeros, which change no score. */
export interface PaddedHeads {
  count: number;
  size: number;
  paddedSize: number;
}

function paddedHeads(count: number, size: number): PaddedHeads {
  requireThat(size % 4 === 0, `The image encoder's head size is ${size}; it must be a multiple of 4.`);
  return { count, size, paddedSize: Math.ceil(size / HEAD_MULTIPLE) * HEAD_MULTIPLE };
}

/** Pads a weight's heads. Each head is cut into `starts.length` equal runs of rows, and run `i` moves to `starts[i]`. */
export function padHeads(weight: Weight, { size, paddedSize }: PaddedHeads, starts = [0]): Weight {
  const run = size / starts.length;
  if (size === paddedSize && starts.every((start, index) => start === index * run)) return weight;
  const heads = weight.rows / size;
  const pieces = Array.from({ length: heads }, (_, head) =>
    starts.flatMap((start, index) =>
      sliceRows(weight, head * size + index * run, run).pieces.map((piece) => ({
        ...piece,
        targetRow: head * paddedSize + start + piece.targetRow,
      })),
    ),
  ).flat();
  return { ...weight, name: `${weight.name}(padded)`, rows: heads * paddedSize, pieces };
}

/** Attention among all the patches of a view. It takes padded heads, and gives them unpadded. */
export function attendToView(
  g: Graph,
  projections: Record<"query" | "key" | "value", Tensor>,
  { heads, scale, floatScores }: { heads: PaddedHeads; scale: number; floatScores?: boolean },
): Tensor {
  const { size, paddedSize } = heads;
  const attended = g.attention({
    ...projections,
    headSize: paddedSize,
    scale,
    bidirectional: true,
    floatScores,
  });
  return size === paddedSize ? attended : g.unpad(attended, size, paddedSize);
}

type Projection = ReturnType<typeof linearWeights>;

/** With `rope`, the two halves of a head are padded separately, so that they stay paired. */
export function vitAttention(
  g: Graph,
  x: Tensor,
  [query, key, value]: readonly [Projection, Projection, Projection],
  { heads, rope }: { heads: PaddedHeads; rope?: Rope },
): Tensor {
  const project = ({ weight, bias }: Projection, starts?: number[]) =>
    g.linear(x, padHeads(weight, heads, starts), { bias: bias && padHeads(bias, heads, starts) });
  const position = (projection: Projection) =>
    rope ? g.rotate(project(projection, [0, heads.paddedSize / 2]), rope) : project(projection);
  const projections = { query: position(query), key: position(key), value: project(value) };
  return attendToView(g, projections, { heads, scale: heads.size ** -0.5, floatScores: true });
}

/** The pairs of a padded head for `Patches.rope`: half of them for each axis, and then the padding. */
export function axialPairs({ size, paddedSize }: PaddedHeads, theta: number, axes: readonly ("x" | "y")[]) {
  const perAxis = size / 4;
  return Array.from({ length: paddedSize / 2 }, (_, pair) => {
    const axis = axes[Math.floor(pair / perAxis)];
    const period = Math.fround(theta ** Math.fround((pair % perAxis) / perAxis));
    return { axis: axis ?? "x", frequency: axis ? Math.fround(1 / period) : 0 };
  });
}

/** A convolution whose stride is its size, as a linear over patches. MLX keeps its channels last. */
export function embedPatches(
  g: Graph,
  patches: Patches,
  scope: Scope,
  { hiddenSize, patchSize, frames }: VitConfig & { frames?: number },
): Tensor {
  const kernel = [...(frames ? [frames] : []), patchSize, patchSize];
  const [channelFirst, channelLast] = [
    [hiddenSize, 3, ...kernel],
    [hiddenSize, ...kernel, 3],
  ];
  const columns = 3 * (frames ?? 1) * patchSize ** 2;
  const stored = scope.reshaped("weight", [channelFirst, channelLast], {
    experts: 1,
    rows: hiddenSize,
    columns,
  });
  const pixels = patches.pixels({
    frames: frames ?? 1,
    isChannelLast: `${scope.shapeOf("weight")}` !== `${channelFirst}`,
  });
  const weight = { ...padColumns(stored, pixels.width), exact: true };
  return g.linear(pixels, weight, { bias: scope.bias(hiddenSize) });
}

/** For a matrix of plain floats. The inputs of its new columns must be zero. */
function padColumns(weight: Weight, columns: number): Weight {
  if (columns === weight.columns) return weight;
  const pieces = weight.pieces.map(({ storage, ...piece }) => ({
    ...piece,
    storage: storage && { ...storage, columns: weight.columns },
  }));
  return { ...weight, columns, pieces };
}

export const paddedFfnWidth = (width: number) => Math.ceil(width / QUANTIZED_MULTIPLE) * QUANTIZED_MULTIPLE;

/** Two linears with biases, and an activation between them. A width such as SigLIP's 4,304 is padded with zeros. */
export function mlp(
  g: Graph,
  x: Tensor,
  [first, second]: readonly [Scope, Scope],
  { width, activation, outputWidth = x.width }: FfnConfig & { outputWidth?: number },
): Tensor {
  const up = { weight: first.weight(width, x.width), bias: first.bias(width) };
  const down = second.weight(outputWidth, width);
  const isPlain = down.pieces.every(
    ({ storage }) => storage && !storage.scales && !storage.blocks && !storage.lora,
  );
  const rows = isPlain ? paddedFfnWidth(width) : width;
  const hidden = g.activate(g.linear(x, { ...up.weight, rows }, { bias: { ...up.bias, rows } }), activation);
  return g.linear(hidden, padColumns(down, rows), { bias: second.bias(outputWidth) });
}

/** The mean of a block's patches, which lie side by side in a row. */
export function meanOfBlock(g: Graph, block: Tensor, width: number): Tensor {
  const count = block.width / width;
  const patches = Array.from({ length: count }, (_, patch) => g.slice(block, patch * width, width));
  return g.scale(
    patches.reduce((sum, patch) => g.add(sum, patch)),
    1 / count,
  );
}

export interface SiglipConfig extends VitConfig {
  /** A view is a square of this many pixels a side, of which `side` whole patches are used. */
  imageSize: number;
  side: number;
}

export function readSiglip(file: Fields): SiglipConfig {
  const config = file.withDefaults({
    intermediate_size: 3072,
    num_hidden_layers: 12,
    image_size: 224,
    hidden_act: "gelu_pytorch_tanh",
  });
  const vit = readVit(config);
  const imageSize = config.count("image_size", MAX_SIDE, vit.patchSize);
  return { ...vit, imageSize, side: Math.floor(imageSize / vit.patchSize) };
}

export function siglip(g: Graph, patches: Patches, model: Scope, config: SiglipConfig): Tensor {
  const { hiddenSize: width, side, epsilon } = config;
  const table = { ...model.at("embeddings.position_embedding").weight(side * side, width), exact: true };
  let x = g.add(
    embedPatches(g, patches, model.at("embeddings.patch_embedding"), config),
    g.embed(
      table,
      patches.each(({ x, y }) => y * side + x),
    ),
  );
  for (const layer of model.at("encoder").layers(config.layerCount)) {
    const normed = layerNorm(g, x, layer.at("layer_norm1"), epsilon);
    const weights = (name: string) => linearWeights(x, layer.at("self_attn").at(name), { width, bias: true });
    const attended = vitAttention(
      g,
      normed,
      [weights("q_proj"), weights("k_proj"), weights("v_proj")],
      config,
    );
    x = g.add(x, linear(g, attended, layer.at("self_attn.out_proj"), { width, bias: true }));
    const scopes = [layer.at("mlp.fc1"), layer.at("mlp.fc2")] as const;
    x = g.add(x, mlp(g, layerNorm(g, x, layer.at("layer_norm2"), epsilon), scopes, config.ffn));
  }
  return layerNorm(g, x, model.at("post_layernorm"), epsilon);
}
