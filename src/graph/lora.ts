/** A LoRA update: `scale * up * down` is added to a stored matrix as it loads. */

/** Term `t` of line `i` is the element `first + i * step + t * rankStep` of the tensor. */
export interface Factor {
  readonly tensor: string;
  readonly first: number;
  readonly step: number;
  readonly rankStep: number;
}

export interface LoraUpdate {
  /** LoRA's A, with a line for each column of the matrix. */
  readonly down: Factor;
  /** LoRA's B, with a line for each `sourceRow` of a piece. Its step is a fraction where the piece skips rows. */
  readonly up: Factor;
  readonly rank: number;
  readonly scale: number;
}
