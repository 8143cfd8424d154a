/** The rules that fuse linears with each other, and with the operations before and after them. */
import { inputsOf } from "../../graph/inputs.ts";
import type { Linear, Operation, Tensor } from "../../graph/operations.ts";
import { concatenateRows, interleaveRows, type Weight } from "../../graph/weight.ts";
import { activationOf, columnsOf, type Rule, sidesOf } from "./patterns.ts";

/** `activate(gate) * up` becomes one linear whose rows alternate between the two. */
export const glu: Rule = (operation, graph) => {
  const join = (gateOutput: Tensor, upOutput: Tensor, glu: Linear["glu"]) => {
    const gate = graph.absorbable(gateOutput, "linear");
    const up = graph.absorbable(upOutput, "linear");
    if (!gate || !up || gate === up || !canJoin(gate, up) || !graph.has(operation)) return;
    if (typesOf(gate) !== typesOf(up)) return;
    graph.replace(operation, {
      ...gate,
      weight: interleaveRows(gate.weight, up.weight),
      bias: (gate.bias ?? up.bias) && interleaveRows(biasOf(gate), biasOf(up)),
      glu,
      output: operation.output,
    });
  };
  if (operation.kind === "elementwise" && operation.formula.name === "clampedGlu") {
    const { operand, limit, sharpness } = operation.formula;
    join(operation.input, operand, { limit, sharpness });
  }
  for (const [activated, up] of sidesOf(operation, "multiply")) {
    const gate = activationOf(activated, graph);
    if (gate) join(gate.input, up, gate.activation);
  }
};

/** Linears of one input, such as Q, K and V, become one, and their outputs slices of its output. */
export const sharedInput: Rule = (first, graph) => {
  if (first.kind !== "linear") return;
  const siblings = graph
    .consumers(first.input)
    .filter((other): other is Linear => other.kind === "linear" && other !== first && canJoin(first, other));
  if (siblings.length === 0) return;
  const weight = concatenateRows([first.weight, ...siblings.map((sibling) => sibling.weight)]);
  const biased = [first, ...siblings].some(({ bias }) => bias);
  const bias = biased ? concatenateRows([biasOf(first), ...siblings.map(biasOf)]) : undefined;
  const joined = { ...first, weight, bias, output: graph.newTensor(weight.rows, first.output.rowsPerToken) };
  let column = 0;
  for (const member of [first, ...siblings]) {
    const formula = { name: "slice", column } as const;
    const slice: Operation = { kind: "elementwise", input: joined.output, formula, output: member.output };
    graph.replace(member, ...(member === first ? [joined, slice] : [slice]));
    column += member.output.width;
  }
};

/** A linear applies the norm before it as it reads its input. */
export const norm: Rule = (operation, graph) => {
  if (operation.kind !== "linear" || operation.input.rowsPerToken > 1) return;
  const before = graph.producer(operation.input, "rmsNorm");
  if (before?.norm.gain.rows !== operation.input.width) return;
  graph.replace(operation, { ...operation, input: before.input, norm: before.norm });
};

/** The experts' down projection absorbs the weighted sum of their results. */
export const mix: Rule = (operation, graph) => {
  if (operation.kind !== "mix") return;
  const experts = graph.absorbable(operation.input, "linear");
  if (experts?.routing !== operation.routing || experts.norm || experts.glu) return;
  graph.replace(operation, { ...experts, mixed: true, output: operation.output });
};

/** An elementwise product is fused into the linear that produces one operand, unless `sharedInput` took that linear. */
export const multiplier: Rule = (operation, graph) => {
  for (const [side, other] of sidesOf(operation, "multiply")) {
    const before = graph.absorbable(side, "linear");
    if (!before || before.glu || before.routing || before.multiplier) continue;
    return graph.replace(operation, {
      ...before,
      multiplier: columnsOf(other, graph),
      output: operation.output,
    });
  }
};

/** In decode, a norm that adds to the residual stream is fused into the first linear that reads the sum. */
export const postNorm: Rule = (operation, graph) => {
  if (operation.kind !== "rmsNorm" || !operation.residual || operation.gate) return;
  const { output } = operation;
  const next = graph.operations.find((other) => inputsOf(other).includes(output));
  if (next?.kind !== "linear" || next.input !== output || next.routing || next.residual) return;
  if (operation.norm.gain.rows !== output.width) return;
  // The fused kernel binds six buffers before these, and WebGPU guarantees eight.
  if ([operation.factor, next.norm, next.bias, next.multiplier].filter(Boolean).length > 2) return;
  if (next.multiplier?.tensor === output) return;
  graph.replace(next, { ...next, postNorm: operation });
  graph.replace(operation, { ...operation, deferred: true });
};

/** Whether two linears can be fused. Multiples of eight rows keep each output's slice aligned for the next kernel. */
function canJoin(a: Linear, b: Linear): boolean {
  const joinable = ({ glu, weight }: Linear) => !glu && !weight.exact && weight.rows % 8 === 0;
  const isAlike = a.routing === b.routing && (!a.routing || typesOf(a) === typesOf(b));
  return a.input === b.input && isAlike && joinable(a) && joinable(b);
}

/**
 * The ggml types of a matrix. sections.ts cannot split interleaved rows or stacked experts by type, so theirs
 * must agree.
 */
const typesOf = ({ weight }: Linear) =>
  [...new Set(weight.pieces.map(({ storage }) => storage?.blocks?.id))].join();

function biasOf({ bias, weight }: Linear): Weight {
  return bias ?? { ...weight, name: `zeros(${weight.rows})`, columns: 1, pieces: [] };
}
