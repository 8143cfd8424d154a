/** The smallest layers, with their weights named as PyTorch names them. */
import type { Graph, Scope, Tensor, Weight } from "../../src/graph/index.ts";

/** An RMS norm over each run of `size` values, by default the whole row. */
export type Normalize = (x: Tensor, scope: Scope, size?: number) => Tensor;

/** Returns the norm that all of a model's layers use. `addend` is 1 where the checkpoint stores `gain - 1`. */
export function rmsNorms(g: Graph, { epsilon, addend }: { epsilon: number; addend?: number }): Normalize {
  return (x, scope, size = x.width) => {
    const weight = scope.weight(size);
    return g.rmsNorm(x, { gain: addend ? { ...weight, addend } : weight, epsilon });
  };
}

export function layerNorm(g: Graph, x: Tensor, scope: Scope, epsilon: number): Tensor {
  return g.layerNorm(x, { gain: scope.weight(x.width), bias: scope.bias(x.width), epsilon });
}

export interface LinearConfig {
  width: number;
  bias?: boolean;
  /** Whether the checkpoint holds the matrix as [inputs, outputs]. */
  transposed?: boolean;
  /** Keeps the inputs from being rounded to int8. */
  floatInputs?: boolean;
}

export function linear(g: Graph, x: Tensor, scope: Scope, config: LinearConfig): Tensor {
  const { weight, bias } = linearWeights(x, scope, config);
  return g.linear(x, weight, { bias });
}

export function linearWeights(
  x: Tensor,
  scope: Scope,
  { width, bias, transposed, floatInputs }: LinearConfig,
): { weight: Weight; bias?: Weight } {
  return {
    weight: { ...scope.tensor("weight", [width, x.width], { transposed }), floatInputs },
    bias: bias ? scope.bias(width) : undefined,
  };
}

/** The taps of a depthwise convolution. PyTorch holds them as [channels, 1, taps], and MLX as [channels, taps, 1]. */
export function convolutionTaps(scope: Scope, channels: number, taps: number): Weight {
  return scope.vector("weight", [channels, 1, taps], [channels, taps, 1]);
}
