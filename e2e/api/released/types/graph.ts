/** The types of `shaderlm/graph`. */
import {
  type Activation,
  type Architecture,
  type ArchitectureResult,
  type AttentionOptions,
  type CompiledGraph,
  compileGraph,
  type Graph,
  type GraphDefinition,
  type GraphOptions,
  type NormOptions,
  type Operand,
  type PlainTensor,
  type Tensor,
  type Weight,
  type Weights,
} from "shaderlm/graph";
import { some } from "./some.ts";

const [g, weights, x, weight] = [some<Graph>(), some<Weights>(), some<Tensor>(), some<Weight>()];
const [size, sizes, flag, name] = [
  some<number>(),
  some<readonly number[]>(),
  some<boolean>(),
  some<string>(),
];
x.width satisfies number;
weight.shape satisfies readonly number[];

weights.at(some<string | number>()) satisfies Weights;
weights.has(name) satisfies boolean;
[
  weights.get(name, sizes),
  weights.get(name, sizes, {}),
  weights.get(name, sizes, { transposed: flag }),
] satisfies Weight[];

some<Tensor | Weight | number>() satisfies Operand;
some<"relu" | "gelu" | "geluTanh" | "silu" | "sigmoid" | "tanh">() satisfies Activation;
[{ epsilon: size }, { epsilon: size, gain: weight }] satisfies NormOptions[];
[
  { query: x, key: x, value: x, headSize: size },
  { query: x, key: x, value: x, headSize: size, scale: size, window: size, bidirectional: flag },
] satisfies AttentionOptions[];

[
  g.embed(weight),
  g.embedPositions(weight),
  g.embedPositions(weight, {}),
  g.embedPositions(weight, { offset: size }),
  g.sinusoids(sizes),
  g.sinusoids(sizes, {}),
  g.sinusoids(sizes, { offset: size, interleaved: flag }),
  g.rotate(x, { headSize: size, frequencies: sizes }),
  g.linear(x, weight),
  g.linear(x, weight, {}),
  g.linear(x, weight, { bias: weight }),
  g.attention(some<AttentionOptions>()),
  g.layerNorm(x, some<NormOptions>()),
  g.layerNorm(x, { epsilon: size, gain: weight, bias: weight }),
  g.rmsNorm(x, some<NormOptions>()),
  g.batchNorm(x, { epsilon: size, mean: weight, variance: weight }),
  g.batchNorm(x, { epsilon: size, mean: weight, variance: weight, gain: weight, bias: weight }),
  g.softmax(x),
  g[some<"add" | "subtract" | "multiply" | "divide" | "power">()](some<Operand>(), some<Operand>()),
  g.activate(x, some<Activation>()),
  g.dropout(x, { rate: size }),
  g.dropout(x, { rate: size, enabled: flag, seed: size }),
  g.slice(x, size, size),
] satisfies Tensor[];

[
  { logits: x, maxPositions: size },
  { hiddenStates: x, maxPositions: size },
] satisfies ArchitectureResult[];
type ArchitectureOf<Config> = (g: Graph, config: Config, weights: Weights) => ArchitectureResult;
some<ArchitectureOf<Record<string, unknown>>>() satisfies Architecture;
some<ArchitectureOf<{ size: number }>>() satisfies Architecture<{ size: number }>;
// One architecture may call another.
some<Architecture>() satisfies ArchitectureOf<Record<string, unknown>>;

const constant: PlainTensor<ArrayLike<number>> = { shape: sizes, data: some<ArrayLike<number>>() };
const definition: GraphDefinition<"x", "gain", "y"> = {
  inputs: { x: sizes },
  weights: { gain: constant },
  build: (builder, inputs, constants) => ({
    y: (builder satisfies Graph).multiply(inputs.x satisfies Tensor, constants.gain satisfies Weight),
  }),
};
const options: GraphOptions = { kernels: some<"auto" | "portable">() };
const graph: CompiledGraph<"x", "y"> = await compileGraph<"x", "y", "gain">(definition, options);
await compileGraph(definition, {});
await compileGraph<"x", "x">({ inputs: { x: sizes }, build: (_, inputs) => inputs });
(await graph.run({ x: some<ArrayLike<number>>() })).y satisfies PlainTensor;
some<PlainTensor>() satisfies { shape: readonly number[]; data: Float32Array };
graph.dispose() satisfies Promise<void>;
