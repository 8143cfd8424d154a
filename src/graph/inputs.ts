import type {
  Columns,
  DeltaRule,
  Elementwise,
  Embed,
  Operand,
  Operation,
  SelectiveScan,
  Tensor,
} from "./operations.ts";
import type { Weight } from "./weight.ts";

export const isTensor = (operand: Operand | undefined): operand is Tensor =>
  typeof operand === "object" && "rowsPerToken" in operand;

export const operandOf = ({ formula }: Elementwise): Operand | undefined =>
  "operand" in formula ? formula.operand : undefined;

export const embeddingTables = (operations: readonly Operation[], by: Embed["by"]): Weight[] =>
  operations.flatMap((each) => (each.kind === "embed" && each.by === by ? each.weight : []));

/** What a recurrence reads, by the names of its fields. */
export function recurrenceInputs(operation: DeltaRule | SelectiveScan): Record<string, Columns> {
  const { query, key, value, decay } = operation;
  const own: Record<string, Columns> =
    "gate" in operation ? { gate: operation.gate } : { strength: operation.strength };
  return { query, key, value, decay, ...own };
}

/** The tensors that an operation reads. */
export function inputsOf(operation: Operation): Tensor[] {
  const present = (...inputs: (Tensor | Columns | undefined)[]) =>
    inputs.flatMap((input) => (input && "column" in input ? input.tensor : (input ?? [])));
  switch (operation.kind) {
    case "input":
    case "sinusoids":
      return [];
    case "embed":
      return present(operation.residual, typeof operation.by === "object" ? operation.by : undefined);
    case "concatenate":
      return [...operation.inputs];
    case "layerNorm":
    case "softmax":
    case "rotate":
    case "storeHeads":
    case "attention":
    case "pool":
    case "unfold":
    case "route":
      return [operation.input];
    case "rmsNorm":
      return present(operation.input, operation.gate, operation.residual);
    case "linear":
      return present(operation.input, operation.routing, operation.multiplier, operation.residual);
    case "mix":
      return present(operation.input, operation.routing, operation.residual);
    case "convolve":
      return present(operation.input, operation.inputGate, operation.outputGate);
    case "deltaRule":
    case "selectiveScan":
      return present(...Object.values(recurrenceInputs(operation)));
    case "elementwise": {
      const steps = [...(operation.chain ?? []), operation];
      const read = steps.flatMap((step) => [step.input, operandOf(step)].filter(isTensor));
      return read.filter((tensor) => !steps.some(({ output }) => output === tensor));
    }
  }
}
