/// <reference lib="esnext.disposable" preserve="true" />
/** The public types of `shaderlm/graph`. This file stands alone. */

declare const opaque: unique symbol;

/** A row of `width` float32 values for each token. It belongs to the graph that made it. */
export interface Tensor {
  readonly width: number;
  readonly [opaque]: "tensor";
}

/** A vector, or a matrix of [outputs, inputs]. Only the weights that a graph needs are read. */
export interface Weight {
  readonly shape: readonly number[];
  readonly [opaque]: "weight";
}

/** A weight must be a vector, and is the same for every row. An operand of width 1 is broadcast. */
export type Operand = Tensor | Weight | number;

/** "gelu" is the exact form, with erf. */
export type Activation = "relu" | "gelu" | "geluTanh" | "silu" | "sigmoid" | "tanh";

export interface NormOptions {
  /** The default is ones. */
  gain?: Weight;
  epsilon: number;
}

export interface AttentionOptions {
  query: Tensor;
  /** Keys and values may have fewer heads than the queries (GQA), which then share them in equal groups. */
  key: Tensor;
  value: Tensor;
  /** A multiple of 16, up to 512. */
  headSize: number;
  /** Multiplies the scores. The default is `headSize ** -0.5`. */
  scale?: number;
  /** A sliding window: how many positions a query sees, its own included. The default is all so far. */
  window?: number;
  /** A query sees later positions too, and a window reaches as far forward as back. A model that gives logits cannot have this. */
  bidirectional?: boolean;
}

/** Records what is computed for one token. Every function gives a new tensor, and works along its row. */
export interface Graph {
  /** The row of `table` that the token names. */
  embed(table: Weight): Tensor;
  /** The row of `table` at the token's position plus `offset`. */
  embedPositions(table: Weight, options?: { offset?: number }): Tensor;
  /** The sines of `(position + offset) * frequency` and then the cosines, or with `interleaved` the two alternating. */
  sinusoids(frequencies: readonly number[], options?: { offset?: number; interleaved?: boolean }): Tensor;
  /** RoPE: value `i` of each head is rotated with value `i + frequencies.length`. */
  rotate(x: Tensor, options: { headSize: number; frequencies: readonly number[] }): Tensor;

  /** The width of `x` must be a multiple of 8. */
  linear(x: Tensor, weight: Weight, options?: { bias?: Weight }): Tensor;
  attention(options: AttentionOptions): Tensor;

  layerNorm(x: Tensor, options: NormOptions & { bias?: Weight }): Tensor;
  /** With a gain that is shorter than the row, each run of its length (a head) is normalised by itself. */
  rmsNorm(x: Tensor, options: NormOptions): Tensor;
  /** Batch norm in inference mode. A row's values are the channels. */
  batchNorm(x: Tensor, options: NormOptions & { mean: Weight; variance: Weight; bias?: Weight }): Tensor;
  softmax(x: Tensor): Tensor;

  /** At least one side must be a tensor. */
  add(left: Operand, right: Operand): Tensor;
  subtract(left: Operand, right: Operand): Tensor;
  multiply(left: Operand, right: Operand): Tensor;
  divide(left: Operand, right: Operand): Tensor;
  power(left: Operand, right: Operand): Tensor;
  activate(x: Tensor, activation: Activation): Tensor;
  /** Does nothing unless `enabled`. Then it zeroes a share `rate` of the values and divides the rest by `1 - rate`. */
  dropout(x: Tensor, options: { rate: number; enabled?: boolean; seed?: number }): Tensor;
  /** Values `start` to `start + width` of each row. */
  slice(x: Tensor, start: number, width: number): Tensor;
}

/** A checkpoint's tensors under one dotted prefix. Quantised ones appear as the plain matrices that they stand for. */
export interface Weights {
  /** The tensors under a longer prefix: `weights.at("layers").at(0)`, or `weights.at("layers.0")`. */
  at(name: string | number): Weights;
  has(name: string): boolean;
  /** The tensor must have this shape. With `transposed`, the file holds a matrix as [inputs, outputs]. */
  get(name: string, shape: readonly number[], options?: { transposed?: boolean }): Weight;
}

/** A model that generates gives `logits`, and one that embeds gives the `hiddenStates` to pool. */
export type ArchitectureResult = ({ logits: Tensor } | { hiddenStates: Tensor }) & {
  /** The longest context that the model is meant for. */
  maxPositions: number;
};

/** A model as a function of config.json and the checkpoint. It runs once for each load, in the caller's thread. */
export type Architecture<Config = Record<string, unknown>> = (
  g: Graph,
  config: Config,
  weights: Weights,
) => ArchitectureResult;

/** Values in row-major order. */
export interface PlainTensor<Data = Float32Array> {
  shape: readonly number[];
  data: Data;
}

export interface GraphDefinition<Input extends string, Constant extends string, Output extends string> {
  /** The shape of each input. The last size is its width, and the one before counts the positions of a sequence. */
  inputs: Record<Input, readonly number[]>;
  /** Vectors and matrices. */
  weights?: Record<Constant, PlainTensor<ArrayLike<number>>>;
  build(g: Graph, inputs: Record<Input, Tensor>, weights: Record<Constant, Weight>): Record<Output, Tensor>;
}

export interface GraphOptions {
  /** "portable" keeps to WebGPU's default limits, uses no optional feature, and multiplies in float32. */
  kernels?: "auto" | "portable";
}

export interface CompiledGraph<Input extends string, Output extends string> extends AsyncDisposable {
  /** Takes each input's values in row-major order. Concurrent runs are queued. */
  run(inputs: Record<Input, ArrayLike<number>>): Promise<Record<Output, PlainTensor>>;
  /** Frees the GPU's memory. Runs under way, and later ones, reject with the code "disposed". */
  dispose(): Promise<void>;
}
