/** The rules that fuse QK norm, RoPE and the KV cache write with each other and into attention. */
import type { HeadSteps, Tensor } from "../../graph/operations.ts";
import { concatenateRows } from "../../graph/weight.ts";
import type { Rewriter } from "../rewriter.ts";
import { columnsOf, type Rule } from "./patterns.ts";

/** The KV cache write absorbs RoPE and QK norm, and reads the fused QKV projection in place. */
export const heads: Rule = (operation, graph) => {
  if (operation.kind !== "storeHeads") return;
  const joined = graph.absorbable(operation.input, "concatenate");
  if (!joined) return;
  const { inputs, steps } = undoSteps(joined.inputs, operation.cache.headSize, graph);
  graph.replace(operation, { ...operation, ...steps, input: startOf(inputs, graph) ?? joined.output });
  if (graph.has(joined)) graph.replace(joined, { ...joined, inputs });
};

/**
 * In decode, attention applies QK norm and RoPE itself, and writes the KV cache unless that is another
 * layer's. Prefill cannot do so, since a chunk's queries must see each other's keys.
 */
export const storeInAttention: Rule = (operation, graph) => {
  if (operation.kind !== "attention") return;
  const store = graph.absorbable(operation.input, "storeHeads");
  if (store) {
    const { input, norm, rope } = store;
    return graph.replace(operation, { ...operation, input, norm, rope, stores: true });
  }
  const { inputs, steps } = undoSteps([operation.input], operation.cache.headSize, graph);
  const [input = operation.input] = inputs;
  if (input !== operation.input) graph.replace(operation, { ...operation, ...steps, input });
};

/** Finds the RoPE and the norms that Q, K and V have in common, and returns them with the tensors before them. */
function undoSteps(
  finished: readonly Tensor[],
  headSize: number,
  graph: Rewriter,
): { inputs: Tensor[]; steps: HeadSteps } {
  const inputs = [...finished];
  const rotatedCount = Math.min(inputs.length, 2);
  let steps: HeadSteps = {};

  const rotates = inputs.slice(0, rotatedCount).flatMap((tensor) => graph.absorbable(tensor, "rotate") ?? []);
  const rope = rotates[0]?.rope;
  if (rotates.filter((each) => each.rope === rope && each.headSize === headSize).length === rotatedCount) {
    steps = { rope };
    inputs.splice(0, rotatedCount, ...rotates.map(({ input }) => input));
  }

  const found = inputs.map((tensor) => graph.absorbable(tensor, "rmsNorm"));
  const [first] = found;
  if (!first) return { inputs, steps };
  const byHead = first.norm.gain.rows === headSize;
  const alike = found.map((each) => {
    if (!each || each.gate || each.scale || each.residual || each.factor) return undefined;
    const size = byHead ? headSize : each.input.width;
    return each.norm.epsilon === first.norm.epsilon && each.norm.gain.rows === size ? each : undefined;
  });
  if (alike.slice(0, rotatedCount).includes(undefined)) return { inputs, steps };
  const norms = alike.slice(0, byHead ? 3 : 2).filter((each) => each !== undefined);
  const gain = concatenateRows([first.norm.gain, ...norms.slice(1).map(({ norm }) => norm.gain)]);
  const over = norms.length === 3 ? "allHeads" : byHead ? "heads" : "projections";
  inputs.splice(0, norms.length, ...norms.map(({ input }) => input));
  return { inputs, steps: { ...steps, norm: { ...first.norm, gain, over } } };
}

/** The tensor whose rows start with these slices, in this order. */
function startOf(slices: readonly Tensor[], graph: Rewriter): Tensor | undefined {
  const wholes = new Set<Tensor>();
  let end = 0;
  for (const slice of slices) {
    const { tensor, column } = columnsOf(slice, graph);
    if (column !== end) return undefined;
    wholes.add(tensor);
    end += slice.width;
  }
  const [whole] = wholes;
  return wholes.size === 1 && whole && whole.width % 8 === 0 ? whole : undefined;
}
