/** Reads the text model of a multimodal checkpoint. */

import type { Fields } from "../../src/fields.ts";
import type { AttentionConfig } from "./attention.ts";
import type { DecoderConfig } from "./decoder.ts";

/**
 * Applies `read` to the `text_config`. The wrapper and the text model each say whether the head is tied, and
 * published files leave either at a wrong default.
 */
export function readTextModel<Settings extends DecoderConfig>(
  read: (config: Fields) => Settings,
  wrapperDefaults: { tie_word_embeddings: boolean },
): (file: Fields) => Settings {
  return (file) => {
    const text = read(file.section("text_config"));
    const tied = file.withDefaults(wrapperDefaults).flag("tie_word_embeddings");
    return { ...text, tied: tied === text.tied ? tied : undefined };
  };
}

/** Qwen's M-RoPE rotates each pair of a head by a token's time, row or column. For text, all three are equal. */
export function withMultimodalRope<Settings extends { attention: AttentionConfig }>(
  read: (config: Fields) => Settings,
): (config: Fields) => Settings {
  return (config) => {
    const settings = read(config);
    const { rope } = settings.attention;
    return { ...settings, attention: { ...settings.attention, rope: rope && { ...rope, lags: true } } };
  };
}
