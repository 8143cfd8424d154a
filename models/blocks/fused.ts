/** Layers whose checkpoint holds several projections in one matrix, such as QKV, or gate and up. */
import { type Graph, type Scope, sliceRows, type Tensor } from "../../src/graph/index.ts";
import type { Heads, Projections } from "./attention.ts";
import type { FfnConfig } from "./feed-forward.ts";
import { type LinearConfig, linear, linearWeights } from "./layers.ts";

/** Each call of the result gives the next `width` outputs. The compiler fuses them again, in its kernels' order. */
export function splitLinear(
  g: Graph,
  x: Tensor,
  scope: Scope,
  config: LinearConfig,
): (width: number) => Tensor {
  const { weight, bias } = linearWeights(x, scope, config);
  let end = 0;
  return (width) => {
    const first = end;
    end += width;
    return g.linear(x, sliceRows(weight, first, width), { bias: bias && sliceRows(bias, first, width) });
  };
}

/** As `projectHeads`, from one fused QKV matrix that holds the queries, then the keys, then the values. */
export function splitHeads(
  g: Graph,
  x: Tensor,
  matrix: Scope,
  config: Heads & { transposed?: boolean },
): Projections {
  const [queries, keys] = [config.queryHeads * config.headSize, config.keyHeads * config.headSize];
  const { inputBias: bias, transposed, floatInputs } = config;
  const next = splitLinear(g, x, matrix, { width: queries + 2 * keys, bias, transposed, floatInputs });
  return { query: next(queries), key: next(keys), value: next(keys) };
}

/** As `gatedFfn`, from one matrix that holds the gate's rows and then up's. */
export function fusedGatedFfn(
  g: Graph,
  x: Tensor,
  { gateUp, down }: { gateUp: Scope; down: Scope },
  { width, activation, bias }: FfnConfig,
): Tensor {
  const next = splitLinear(g, x, gateUp, { width: 2 * width, bias });
  const hidden = g.multiply(g.activate(next(width), activation), next(width));
  return linear(g, hidden, down, { width: x.width, bias });
}
