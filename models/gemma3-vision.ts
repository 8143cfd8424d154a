/**
 * The image encoder of Gemma 3. SigLIP reads the image as one square, and each block of patches is averaged to a token.
 * As in transformers' processor, pan and scan is off whatever the file says.
 */

import { rmsNorms } from "./blocks/layers.ts";
import { LIMITS } from "./blocks/limits.ts";
import {
  findScope,
  readPixelSettings,
  requireSame,
  type Vision,
  type VisionFiles,
  wholeView,
} from "./blocks/vision.ts";
import { meanOfBlock, readSiglip, siglip } from "./blocks/vit.ts";

const DEFAULTS = { image_token_index: 262_144, mm_tokens_per_image: 256 };
const ENCODER_DEFAULTS = { hidden_size: 768, num_attention_heads: 12, patch_size: 16 };
const TOWERS = [
  "vision_tower.vision_model",
  "vision_tower",
  "model.vision_tower.vision_model",
  "model.vision_tower",
] as const;
const PROJECTORS = ["multi_modal_projector", "model.multi_modal_projector"] as const;

const PLACEHOLDER = "<start_of_image>";

export function gemma3Vision(files: VisionFiles): Vision {
  const { root, hiddenSize } = files;
  const config = files.config.withDefaults(DEFAULTS).withAliases({ image_token_index: "image_token_id" });
  const processor = files.processor.withDefaults({ resample: 2 });
  const encoder = readSiglip(config.section("vision_config").withDefaults(ENCODER_DEFAULTS));
  const { imageSize, side, patchSize, epsilon } = encoder;
  const maxTokens = config.count("mm_tokens_per_image", side * side);
  const blockSize = side / Math.sqrt(maxTokens);
  if (!Number.isInteger(blockSize))
    throw config.invalid("mm_tokens_per_image", `the square of a divisor of the ${side} patches a side`);
  for (const key of ["width", "height"]) requireSame(processor.section("size"), key, imageSize);

  const projector = findScope(root, PROJECTORS, "mm_input_projection_weight");
  return {
    ...readPixelSettings(processor),
    patchSize,
    blockSize,
    maxTokens,
    placeholder: PLACEHOLDER,
    keepsPlaceholder: true,
    tokenId: config.count("image_token_index", LIMITS.vocabulary, 0),
    layOut: () => ({
      views: [wholeView({ width: imageSize, height: imageSize })],
      markup: `\n\n${PLACEHOLDER}<end_of_image>\n\n`,
    }),
    encode: (g, patches) => [siglip(g, patches, findScope(root, TOWERS, "post_layernorm.weight"), encoder)],
    project: (g, blocks) =>
      blocks.map((block) => {
        const mean = meanOfBlock(g, block, encoder.hiddenSize);
        const normed = rmsNorms(g, { epsilon, addend: 1 })(mean, projector.at("mm_soft_emb_norm"));
        const shape = [hiddenSize, mean.width];
        return g.linear(normed, projector.tensor("mm_input_projection_weight", shape, { transposed: true }));
      }),
    seesWholeImages: () => true,
  };
}
