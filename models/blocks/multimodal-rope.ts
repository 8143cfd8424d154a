/** Qwen's M-RoPE: each pair of a head is rotated by one of a token's time, row and column. For text, all three are equal. */

import type { Fields } from "../../src/fields.ts";
import type { AttentionConfig } from "./attention.ts";

export function withMultimodalRope<Settings extends { attention: AttentionConfig }>(
  read: (config: Fields) => Settings,
): (config: Fields) => Settings {
  return (config) => {
    const settings = read(config);
    const { rope } = settings.attention;
    return { ...settings, attention: { ...settings.attention, rope: rope && { ...rope, lags: true } } };
  };
}
