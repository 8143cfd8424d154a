/** Notes on each matrix what the graph knows that can make its rounding do less harm. */
import type { Linear, Operation } from "../graph/operations.ts";
import type { Rounding, Weight } from "../graph/weight.ts";

/** The output head is worth eight bits until it is this share of the weights: see docs/quantization.md. */
const MAX_SENSITIVE_SHARE = 0.1;

export function guideRounding(operations: readonly Operation[], common?: Rounding): Operation[] {
  const gains = new Map(
    operations.flatMap((each) => (each.kind === "rmsNorm" ? [[each.output, each.norm.gain]] : [])),
  );
  const linears = operations.filter((each): each is Linear => each.kind === "linear");
  const sizeOf = ({ experts, rows, columns }: Weight) => experts * rows * columns;
  const allWeights = linears.reduce((sum, { weight }) => sum + sizeOf(weight), 0);

  // By name, since a tied embedding is the head's own buffer.
  const guides = new Map<string, Rounding>();
  for (const linear of linears) {
    const { input, weight } = linear;
    const gain = gains.get(input);
    const sensitive = linear === linears.at(-1) && sizeOf(weight) <= MAX_SENSITIVE_SHARE * allWeights;
    guides.set(weight.name, { gain: gain?.rows === weight.columns ? gain : undefined, sensitive });
  }
  return operations.map((operation) => {
    if (operation.kind !== "linear" && operation.kind !== "embed") return operation;
    const { weight } = operation;
    return { ...operation, weight: { ...weight, rounding: { ...guides.get(weight.name), ...common } } };
  });
}
