/** Patterns that several fusion rules match. */
import { isTensor } from "../../graph/inputs.ts";
import type { Columns, Operation, Tensor } from "../../graph/operations.ts";
import type { Rewriter } from "../rewriter.ts";

/** Looks at one operation, and rewrites the graph around it if the pattern is there. */
export type Rule = (operation: Operation, graph: Rewriter) => void;

/** The operands of a sum or a product of equally wide tensors, in both orders, the right operand first. */
export function sidesOf(operation: Operation, name: "add" | "multiply"): [Tensor, Tensor][] {
  if (operation.kind !== "elementwise" || operation.formula.name !== name) return [];
  const { input } = operation;
  const { operand } = operation.formula;
  if (!isTensor(operand) || operand === input || operand.width !== input.width) return [];
  return [
    [operand, input],
    [input, operand],
  ];
}

/** Resolves a slice that starts on a whole quad to a view of its source, so that a kernel can read it in place. */
export function columnsOf(tensor: Tensor, graph: Rewriter): Columns {
  const slice = graph.producer(tensor, "elementwise");
  if (slice?.formula.name !== "slice" || slice.formula.column % 4 !== 0) return { tensor, column: 0 };
  const outer = columnsOf(slice.input, graph);
  return { tensor: outer.tensor, column: outer.column + slice.formula.column };
}

/** The activation that makes `tensor`, if nothing else needs its result. */
export function activationOf(tensor: Tensor, graph: Rewriter) {
  const found = graph.absorbable(tensor, "elementwise");
  return found?.formula.name === "activate" ? { input: found.input, ...found.formula } : undefined;
}
