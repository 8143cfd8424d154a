import type { Capabilities } from "../src/gpu/capabilities.ts";
import type { Tensor } from "../src/graph/operations.ts";

/** "q4+" is "q4" with eight bits in the sensitive matrices: the output head. */
export type Quantization = "none" | "q8" | "q4+" | "q4";

/** What a program is compiled for. */
export interface Target {
  readonly capabilities: Capabilities;
  readonly quantization: Quantization;
  /** The KV cache is f16 unless this is "q8". */
  readonly kvQuantization?: "none" | "q8";
  readonly contextLength: number;
  /** The most tokens that any prefill program takes at once. */
  readonly chunkTokens: number;
  /** The most tokens that this program takes at once. */
  readonly tokens: number;
  /** Each token is a row with a sequence and a position of its own. A row's result does not depend on `tokens`. */
  readonly decoding?: boolean;
  /** A run holds several whole sequences, which `spans` tells apart, and keeps nothing for the next. */
  readonly packed?: boolean;
  /** Tensors with buffers of their own, outside the pool, by the buffer's name. */
  readonly pinned?: ReadonlyMap<Tensor, string>;
}
