/** The rules that fold gates into the recurrent operations, and have those read projections in place. */
import type { Columns } from "../../graph/operations.ts";
import { activationOf, columnsOf, type Rule, sidesOf } from "./patterns.ts";

/** A convolution takes over the products before and after it. */
export const convolution: Rule = (operation, graph) => {
  if (operation.kind === "convolve") {
    const { tensor } = operation.input;
    const product = graph.absorbable(tensor, "elementwise");
    const [[input, gate] = [tensor, undefined]] = product ? sidesOf(product, "multiply") : [];
    const inputs = { input: columnsOf(input, graph), inputGate: gate && columnsOf(gate, graph) };
    return graph.replace(operation, { ...operation, ...inputs });
  }
  for (const [side, gate] of sidesOf(operation, "multiply")) {
    const before = graph.absorbable(side, "convolve");
    if (!before || before.outputGate) continue;
    return graph.replace(operation, {
      ...before,
      outputGate: columnsOf(gate, graph),
      output: operation.output,
    });
  }
};

/** The delta rule takes over `rmsNorm(result) * silu(gate)`. */
export const deltaRule: Rule = (operation, graph) => {
  if (operation.kind === "deltaRule") {
    const inPlace = ({ tensor }: Columns) => columnsOf(tensor, graph);
    const { query, key, value, decay, strength } = operation;
    const heads = { query: inPlace(query), key: inPlace(key), value: inPlace(value) };
    return graph.replace(operation, {
      ...operation,
      ...heads,
      decay: inPlace(decay),
      strength: inPlace(strength),
    });
  }
  for (const [side, other] of sidesOf(operation, "multiply")) {
    const normed = graph.absorbable(side, "rmsNorm");
    const rule = normed && graph.absorbable(normed.input, "deltaRule");
    const gate = activationOf(other, graph);
    if (!normed || !rule || rule.gated || gate?.activation !== "silu") continue;
    if (normed.norm.gain.rows * rule.logRate.rows !== side.width) continue;
    const gated = { norm: normed.norm, gate: columnsOf(gate.input, graph) };
    return graph.replace(operation, { ...rule, gated, output: operation.output });
  }
};
