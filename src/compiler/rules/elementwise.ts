/** The rules that fold elementwise operations into the operation before them, or else into each other. */
import { inputsOf, isTensor, operandOf } from "../../graph/inputs.ts";
import type { Elementwise } from "../../graph/operations.ts";
import { type Rule, sidesOf } from "./patterns.ts";

/** With its output, a chain then binds the eight storage buffers that WebGPU guarantees. */
const MAX_CHAIN_INPUTS = 7;

export const activation: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "activate") return;
  const before = graph.absorbable(operation.input, "linear", "convolve");
  if (!before || before.activation || (before.kind === "linear" && (before.glu || before.mixed))) return;
  graph.replace(operation, { ...before, activation: operation.formula.activation, output: operation.output });
};

/** A multiplication by a constant is fused into the operation before it. */
export const scale: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "multiply") return;
  const { operand } = operation.formula;
  const before = graph.absorbable(operation.input, "embed", "linear", "rmsNorm", "mix");
  if (!before || typeof operand !== "number") return;
  graph.replace(operation, { ...before, scale: (before.scale ?? 1) * operand, output: operation.output });
};

/** A residual addition is fused into the operation that produces one of its operands. */
export const residual: Rule = (operation, graph) => {
  for (const [side, other] of sidesOf(operation, "add")) {
    const before = graph.absorbable(side, "embed", "linear", "rmsNorm", "mix");
    if (!before || before.residual) continue;
    return graph.replace(operation, { ...before, residual: other, output: operation.output });
  }
};

/** A multiplication by a learned scalar is fused into the norm before it. */
export const factor: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "multiply") return;
  const { operand } = operation.formula;
  const before = graph.absorbable(operation.input, "rmsNorm");
  if (!before || before.factor || typeof operand === "number" || isTensor(operand) || operand.rows > 1)
    return;
  graph.replace(operation, { ...before, factor: operand, output: operation.output });
};

/** The remaining elementwise operations are fused into chains, each of which is one kernel. */
export const chain: Rule = (operation, graph) => {
  // A slice or an unpad can only start a chain, since it would shift the columns of every operation before it.
  if (operation.kind !== "elementwise" || /slice|unpad/.test(operation.formula.name)) return;
  let joined = operation;
  for (const input of new Set(inputsOf(operation))) {
    const before = graph.producer(input, "elementwise");
    // A slice is free to repeat, so it is fused even if it has other consumers.
    if (!before || !(before.formula.name === "slice" || graph.absorbable(input, "elementwise"))) continue;
    const longer = { ...joined, chain: [...(joined.chain ?? []), ...(before.chain ?? []), before] };
    if (buffersRead(longer) <= MAX_CHAIN_INPUTS) joined = longer;
  }
  if (joined !== operation) graph.replace(operation, joined);
};

function buffersRead(operation: Elementwise): number {
  const operands = [...(operation.chain ?? []), operation].map(operandOf);
  const weights = operands.filter((operand) => typeof operand === "object" && !isTensor(operand));
  return new Set([...inputsOf(operation), ...weights]).size;
}
