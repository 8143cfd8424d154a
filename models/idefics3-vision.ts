/**
 * The image encoder of Idefics3 and SmolVLM. SigLIP reads each tile of the image and then a small copy of the whole, and
 * one linear makes a token of each block of patches (pixel shuffle).
 */

import { linear } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import {
  findScope,
  type Layout,
  MAX_SIDE,
  readPixelSettings,
  requireSame,
  type Size,
  type View,
  type Vision,
  type VisionFiles,
  wholeView,
} from "./blocks/vision.ts";
import { readSiglip, siglip } from "./blocks/vit.ts";

const DEFAULTS = { image_token_id: 128_257, scale_factor: 2 };
const ENCODER_DEFAULTS = { hidden_size: 1152, num_attention_heads: 16, patch_size: 32 };
const PROCESSOR_DEFAULTS = {
  resample: 1,
  size: { longest_edge: 4 * 364 },
  max_image_size: { longest_edge: 364 },
  do_image_splitting: true,
};
/** transformers' limit, whatever the processor's file says. */
const LONGEST_EDGE = 4096;

const PLACEHOLDER = "<image>";
const BORDER = "<fake_token_around_image>";
const GLOBAL_VIEW = `${BORDER}<global-img>${PLACEHOLDER}${BORDER}`;

export function idefics3Vision(files: VisionFiles): Vision {
  const { root, hiddenSize } = files;
  const config = files.config.withDefaults(DEFAULTS);
  const processor = files.processor.withDefaults(PROCESSOR_DEFAULTS);
  const encoder = readSiglip(config.section("vision_config").withDefaults(ENCODER_DEFAULTS));
  const { imageSize, side, patchSize } = encoder;
  const blockSize = config.count("scale_factor", side);
  if (side % blockSize !== 0) throw config.invalid("scale_factor", `a divisor of the ${side} patches a side`);
  requireSame(processor.section("max_image_size"), "longest_edge", imageSize);
  const longestEdge = processor.section("size").count("longest_edge", MAX_SIDE);
  const splits = processor.flag("do_image_splitting");

  const model = findScope(root, ["model.vision_model", "vision_model"], "post_layernorm.weight");
  const connector = findScope(root, ["model.connector", "connector"], "modality_projection.proj.weight");
  return {
    ...readPixelSettings(processor),
    patchSize,
    blockSize,
    maxTokens: (side / blockSize) ** 2,
    placeholder: PLACEHOLDER,
    tokenId: config.count("image_token_id", LIMITS.vocabulary, 0),
    layOut(image, { isLowDetail }) {
      const fitted = fit(image, longestEdge);
      if (splits && !isLowDetail) return inTiles(fitted, imageSize);
      return { views: [wholeView(fitted, { width: imageSize, height: imageSize })], markup: GLOBAL_VIEW };
    },
    encode: (g, patches) => [siglip(g, patches, model, encoder)],
    project: (g, blocks) =>
      blocks.map((block) =>
        linear(g, block, connector.at("modality_projection.proj"), { width: hiddenSize }),
      ),
  };
}

/** Sets the longer side, and the shorter in proportion, rounded down and then by `round`. */
function withLongerSide({ width, height }: Size, longer: number, round: (side: number) => number): Size {
  const ratio = width / height;
  return width >= height
    ? { width: longer, height: Math.max(round(Math.floor(longer / ratio)), 1) }
    : { width: Math.max(round(Math.floor(longer * ratio)), 1), height: longer };
}

function fit(image: Size, longestEdge: number): Size {
  const even = withLongerSide(image, longestEdge, (side) => side + (side % 2));
  return longestEdge > LONGEST_EDGE ? withLongerSide(even, LONGEST_EDGE, (side) => side) : even;
}

function inTiles(fitted: Size, tileSize: number): Layout {
  const toWholeTiles = (side: number) => Math.max(Math.ceil(side / tileSize), 1) * tileSize;
  const whole = withLongerSide(fitted, toWholeTiles(Math.max(fitted.width, fitted.height)), toWholeTiles);
  const tile = { width: tileSize, height: tileSize };
  const global = wholeView(fitted, whole, tile);
  if (whole.width === tileSize && whole.height === tileSize) return { views: [global], markup: GLOBAL_VIEW };

  const views: View[] = [];
  let markup = "";
  for (let row = 0; row < whole.height / tileSize; row++) {
    for (let column = 0; column < whole.width / tileSize; column++) {
      views.push({ ...tile, sizes: [fitted, whole], left: column * tileSize, top: row * tileSize });
      markup += `${BORDER}<row_${row + 1}_col_${column + 1}>${PLACEHOLDER}`;
    }
    markup += "\n";
  }
  return { views: [...views, global], markup: `${markup}\n${GLOBAL_VIEW}` };
}
