/** Ministral 3: Mistral with YaRN, and with queries scaled up by position, as in Llama 4, to keep attention sharp. */

import type { Fields } from "../src/fields.ts";
import { readAttention, readWindow } from "./blocks/attention.ts";
import { readDecoder } from "./blocks/decoder.ts";
import { readFfn } from "./blocks/feed-forward.ts";
import { readTextModel } from "./blocks/multimodal.ts";
import { readTrainedPositions, ropeParameters } from "./blocks/rope.ts";
import type { LlamaConfig } from "./llama.ts";
import { MISTRAL_DEFAULTS, readMistral } from "./mistral.ts";

const DEFAULTS = {
  ...MISTRAL_DEFAULTS,
  vocab_size: 131_072,
  num_hidden_layers: 34,
  head_dim: 128,
  max_position_embeddings: 262_144,
  rms_norm_eps: 1e-5,
  rope_parameters: {
    rope_type: "yarn",
    rope_theta: 1_000_000,
    factor: 16,
    original_max_position_embeddings: 16_384,
    mscale: 1,
    mscale_all_dim: 1,
    llama_4_scaling_beta: 0.1,
  },
};

export function readMinistral3(file: Fields): LlamaConfig {
  const config = file.withDefaults(DEFAULTS);
  const decoder = readDecoder(config);
  const rope = ropeParameters(config);
  const beta = rope.is("llama_4_scaling_beta", 0) ? undefined : rope.optionalPositive("llama_4_scaling_beta");
  const positionScale = beta ? { beta, period: readTrainedPositions(config, rope) } : undefined;
  return {
    ...decoder,
    attention: { ...readAttention(config), inputBias: false, outputBias: false, positionScale },
    ffn: readFfn(config),
    windows: new Array(decoder.layerCount).fill(readWindow(config)),
  };
}

const TEXT_MODELS = { mistral: readMistral, ministral3: readMinistral3 };

/** The multimodal wrapper holds either Ministral 3 or, in Mistral Small, Mistral. */
export const readMistral3 = readTextModel(
  (text) => text.withDefaults({ model_type: "mistral" }).choice("model_type", TEXT_MODELS)(text),
  { tie_word_embeddings: true },
);
