/** What the sequence-classification heads of all families share. */
import type { Graph, Scope, Tensor } from "../../src/graph/index.ts";
import { linear } from "./layers.ts";

export interface BuildOptions {
  /** Whether the input has token types. Otherwise all tokens have type 0, as in a single text. */
  tokenTypes?: boolean;
}

export interface ClassifierInput {
  hiddenStates: Tensor;
  labelCount: number;
}

/** The head of every decoder: only the last token has seen the whole text. */
export function lastTokenClassifier(
  g: Graph,
  root: Scope,
  { hiddenStates, labelCount }: ClassifierInput,
): Tensor {
  return linear(g, g.pool(hiddenStates, ["lasttoken"]), root.at("score"), { width: labelCount });
}
