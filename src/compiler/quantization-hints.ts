/** Annotates each matrix with what the graph knows that can reduce its quantisation error. */
import type { Linear, Operation } from "../graph/operations.ts";
import type { QuantizationHints } from "../graph/weight.ts";

export function addQuantizationHints(operations: readonly Operation[]): Operation[] {
  const gains = new Map(
    operations.flatMap((each) => (each.kind === "rmsNorm" ? [[each.output, each.norm.gain]] : [])),
  );
  const linears = operations.filter((each): each is Linear => each.kind === "linear");

  // Keyed by name, since a tied embedding shares the head's buffer.
  const hints = new Map<string, QuantizationHints>();
  for (const linear of linears) {
    const { input, weight } = linear;
    const gain = gains.get(input);
    // The last linear is the output head, whose errors go straight into the logits.
    const sensitive = linear === linears.at(-1);
    hints.set(weight.name, { gain: gain?.rows === weight.columns ? gain : undefined, sensitive });
  }
  return operations.map((operation) => {
    if (operation.kind !== "linear" && operation.kind !== "embed") return operation;
    const { weight } = operation;
    return { ...operation, weight: { ...weight, hints: hints.get(weight.name) } };
  });
}
