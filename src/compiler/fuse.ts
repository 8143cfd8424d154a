/** Fusion: an ordered list of rules, each of which folds neighbouring operations into one. */
import { inputsOf, type Linear, type Norm, type Operation, type Tensor } from "../graph/operations.ts";
import { concatenateRows, interleaveRows, type Weight } from "../graph/weight.ts";
import { Rewriter } from "./rewriter.ts";

type Rule = (operation: Operation, graph: Rewriter) => void;

/** `activate(gate) * up` becomes one linear whose rows alternate between the two. */
const glu: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "multiply") return;
  const activated = graph.absorbable(operation.input, "elementwise");
  if (activated?.formula.name !== "activate") return;
  const gate = graph.absorbable(activated.input, "linear");
  const up = graph.absorbable(operation.formula.operand, "linear");
  if (!gate || !up || gate === up || !canJoin(gate, up)) return;
  graph.replace(operation, {
    ...gate,
    weight: interleaveRows(gate.weight, up.weight),
    bias: (gate.bias ?? up.bias) && interleaveRows(biasOf(gate), biasOf(up)),
    glu: activated.formula.activation,
    output: operation.output,
  });
};

/** Linears of one input, such as Q, K and V, become one, and their outputs slices of its output. */
const sharedInput: Rule = (first, graph) => {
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
const norm: Rule = (operation, graph) => {
  if (operation.kind !== "linear" || operation.input.rowsPerToken > 1) return;
  const before = graph.producer(operation.input, "rmsNorm");
  if (before?.norm.gain.rows !== operation.input.width) return;
  graph.replace(operation, { ...operation, input: before.input, norm: before.norm });
};

/** The experts' last linear sums their results itself. */
const mix: Rule = (operation, graph) => {
  if (operation.kind !== "mix") return;
  const experts = graph.absorbable(operation.input, "linear");
  if (experts?.routing !== operation.routing || experts.bias || experts.norm || experts.glu) return;
  graph.replace(operation, { ...experts, mixed: true, output: operation.output });
};

/** A multiplication by a constant joins the operation before it. */
const scale: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "scale") return;
  const before = graph.absorbable(operation.input, "embed", "linear", "rmsNorm", "mix");
  if (!before) return;
  const product = (before.scale ?? 1) * operation.formula.constant;
  graph.replace(operation, { ...before, scale: product, output: operation.output });
};

/** An addition joins the operation that makes its operand. */
const residual: Rule = (operation, graph) => {
  if (operation.kind !== "elementwise" || operation.formula.name !== "add") return;
  const before = graph.absorbable(operation.formula.operand, "linear", "rmsNorm", "mix");
  if (!before || before.residual || before.output === operation.input) return;
  graph.replace(operation, { ...before, residual: operation.input, output: operation.output });
};

/** The cache write takes over RoPE and the head norms, and reads the joined projection where it lies. */
const heads: Rule = (operation, graph) => {
  if (operation.kind !== "storeHeads") return;
  const { headSize } = operation.cache;
  const joined = graph.absorbable(operation.input, "concatenate");
  let [query, key, value] = joined?.inputs ?? [];
  if (!joined || !query || !key || !value) return;
  let store = operation;

  const [queryTurn, keyTurn] = [query, key].map((tensor) => graph.absorbable(tensor, "rotate"));
  if (queryTurn && queryTurn.rope === keyTurn?.rope && 2 * queryTurn.rope.frequencies.length === headSize) {
    store = { ...store, rope: queryTurn.rope };
    [query, key] = [queryTurn.input, keyTurn.input];
  }
  const [queryNorm, keyNorm] = [query, key].map((tensor) => {
    const found = graph.absorbable(tensor, "rmsNorm");
    return found?.norm.gain.rows === headSize && !found.scale && !found.residual ? found : undefined;
  });
  if (queryNorm && keyNorm && sameKind(queryNorm.norm, keyNorm.norm)) {
    store = {
      ...store,
      norm: { ...queryNorm.norm, gain: concatenateRows([queryNorm.norm.gain, keyNorm.norm.gain]) },
    };
    [query, key] = [queryNorm.input, keyNorm.input];
  }
  const inputs = [query, key, value];
  graph.replace(operation, { ...store, input: wholeOf(inputs, graph) ?? joined.output });
  if (graph.has(joined)) graph.replace(joined, { ...joined, inputs });
};

/** For one token, attention stores the new heads itself. A chunk's queries must see each other's keys. */
const storeInAttention: Rule = (operation, graph) => {
  if (operation.kind !== "attention") return;
  const store = graph.absorbable(operation.input, "storeHeads");
  if (store)
    graph.replace(operation, {
      ...operation,
      input: store.input,
      store: { norm: store.norm, rope: store.rope },
    });
};

/** Above this many weights, a norm repeated in every workgroup costs more than a dispatch of its own. */
const MAX_POST_NORM_WEIGHTS = 2 ** 25;

/** For one token, a norm that adds to the residual stream is left to the linear that reads it first. */
const postNorm: Rule = (operation, graph) => {
  if (operation.kind !== "rmsNorm" || !operation.residual) return;
  const { output } = operation;
  const next = graph.operations.find((other) => inputsOf(other).includes(output));
  if (next?.kind !== "linear" || next.input !== output || next.routing || next.residual) return;
  if (operation.norm.gain.rows !== output.width || next.weight.rows * output.width > MAX_POST_NORM_WEIGHTS)
    return;
  graph.replace(next, { ...next, postNorm: operation });
  graph.replace(operation, { ...operation, deferred: true });
};

/** In order: each rule may assume that none after it has run. */
const RULES = { glu, sharedInput, norm, mix, scale, residual, heads, storeInAttention, postNorm };

/** These rules hold for one token only, and join no weights. */
export const DECODE_RULES: readonly RuleName[] = ["storeInAttention", "postNorm"];

export type RuleName = keyof typeof RULES;

export const RULE_NAMES = Object.keys(RULES) as RuleName[];

export function fuse(
  operations: readonly Operation[],
  results: readonly Tensor[],
  rules: readonly RuleName[],
): Operation[] {
  const graph = new Rewriter(operations, results);
  for (const name of RULE_NAMES.filter((name) => rules.includes(name))) {
    for (const operation of graph.operations) {
      if (graph.has(operation)) RULES[name](operation, graph);
    }
  }
  return graph.operations;
}

/** Whether two linears can be one. Whole blocks of rows keep every slice aligned for the next kernel. */
function canJoin(a: Linear, b: Linear): boolean {
  const joinable = ({ glu, weight }: Linear) => !glu && !weight.exact && weight.rows % 8 === 0;
  return a.input === b.input && a.routing === b.routing && joinable(a) && joinable(b);
}

function biasOf({ bias, weight }: Linear): Weight {
  return bias ?? { ...weight, name: `zeros(${weight.rows})`, columns: 1, pieces: [] };
}

function sameKind(a: Norm, b: Norm): boolean {
  return a.epsilon === b.epsilon && a.gain.addend === b.gain.addend;
}

/** The tensor that these are the slices of, if they are all of it and in order. */
function wholeOf(slices: readonly Tensor[], graph: Rewriter): Tensor | undefined {
  const wholes = new Set<Tensor>();
  let column = 0;
  for (const tensor of slices) {
    const slice = graph.producer(tensor, "elementwise");
    if (slice?.formula.name !== "slice" || slice.formula.column !== column) return undefined;
    wholes.add(slice.input);
    column += tensor.width;
  }
  const [whole] = wholes;
  return wholes.size === 1 && whole?.width === column ? whole : undefined;
}
