import { inputsOf } from "./inputs.ts";
import type { Operation } from "./operations.ts";

/** A graph as text, an operation a line. */
export function printOperations(operations: readonly Operation[]): string {
  const line = (operation: Operation) => {
    const name = operation.kind === "elementwise" ? operation.formula.name : operation.kind;
    const inputs = inputsOf(operation).map(({ id }) => `t${id}`);
    const weight = "weight" in operation ? [operation.weight.name] : [];
    const { id, width, rowsPerToken } = operation.output;
    return `t${id} [${rowsPerToken} x ${width}] = ${name}(${[...inputs, ...weight].join(", ")})`;
  };
  return operations.map(line).join("\n");
}
