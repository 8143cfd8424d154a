import type { Checkpoint } from "../checkpoint/types.ts";
import type { Operation, Tensor } from "../graph/index.ts";

export interface ModelHeaders {
  readonly config: Record<string, unknown>;
  readonly checkpoint: Checkpoint;
}

/** What an architecture records. It is plain data, which a page can send to its worker. */
export interface Traced {
  readonly architecture: string;
  readonly maxPositions: number;
  readonly operations: readonly Operation[];
  /** Logits, or an encoder's hidden states. */
  readonly output: Tensor;
  readonly isEncoder: boolean;
}

export type Trace = (headers: ModelHeaders) => Promise<Traced>;
