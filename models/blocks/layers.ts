/** The two smallest layers, with their weights named as PyTorch names them. */
import type { Graph, Scope, Tensor } from "../../src/graph/index.ts";

/** An RMS norm over runs of `size` values: the whole row unless told. */
export type Normalize = (x: Tensor, scope: Scope, size?: number) => Tensor;

/** A model's norms are all alike. `addend` is 1 where the checkpoint stores `gain - 1`. */
export function rmsNorms(g: Graph, { epsilon, addend }: { epsilon: number; addend?: number }): Normalize {
  return (x, scope, size = x.width) => {
    const weight = scope.weight(size);
    return g.rmsNorm(x, { gain: addend ? { ...weight, addend } : weight, epsilon });
  };
}

export function linear(
  g: Graph,
  x: Tensor,
  scope: Scope,
  { width, bias }: { width: number; bias?: boolean },
): Tensor {
  return g.linear(x, scope.weight(width, x.width), bias ? { bias: scope.bias(width) } : {});
}
