import type { Launch, Step } from "../../../kernels/launch.ts";
import { inputsOf } from "../../graph/inputs.ts";
import type { Operation } from "../../graph/operations.ts";

/** A program as text, a launch a line: its kernel, its grid for `step`, and the pool buffers it binds. */
export function printLaunches(launches: readonly Launch[], step: Step): string {
  const line = ({ name, grid, bindings }: Launch) => {
    const pooled = Object.entries(bindings).flatMap(([binding, resource]) =>
      resource?.kind === "activation" ? `${binding}=${resource.name}` : [],
    );
    return [name, `[${grid(step).join(", ")}]`, ...pooled].join(" ");
  };
  return launches.map(line).join("\n");
}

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
