/** The text model of Idefics3 and SmolVLM, which is Llama. */

import { readTextModel } from "./blocks/multimodal.ts";
import { readLlama } from "./llama.ts";

export const readIdefics3 = readTextModel(
  (text) => {
    if (text.has("model_type") && !text.is("model_type", "llama"))
      throw text.unsupported("model_type", "the text model must be llama");
    return readLlama(text.isEmpty ? text.with({ rms_norm_eps: 1e-5 }) : text);
  },
  { tie_word_embeddings: false },
);
