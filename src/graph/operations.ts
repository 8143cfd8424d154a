/**
 * The graph as data: a list of operations, each of which makes one tensor. A field marked "fused" is
 * never set by a model; the compiler folds a neighbouring operation into it.
 */
import type { Weight } from "./weight.ts";

/** Float32 rows of `width` values: one row a token, or one for each expert that the token chose. */
export interface Tensor {
  readonly id: number;
  readonly width: number;
  readonly rowsPerToken: number;
}

export type Activation = "silu" | "geluTanh";

export interface Norm {
  /** As long as a row, or as a head, which is then normalised by itself. */
  readonly gain: Weight;
  readonly epsilon: number;
}

/** Rotary positions. Element `i` of a head turns with element `i + frequencies.length`. */
export interface Rope {
  /** Radians per position, rounded to float32 as PyTorch holds them. */
  readonly frequencies: readonly number[];
  /** Multiplies the sines and cosines. */
  readonly magnitude: number;
}

/** One layer's keys and values. */
export interface Cache {
  readonly id: number;
  readonly heads: number;
  readonly headSize: number;
  /** How many positions a query sees, its own included. Without it, all of them. */
  readonly window?: number;
}

/** Fused: what happens to new queries and keys on their way. The gain is the queries', then the keys'. */
export interface HeadSteps {
  readonly norm?: Norm;
  readonly rope?: Rope;
}

/** Fused: the result becomes `result * scale + residual`. */
export interface Epilogue {
  readonly scale?: number;
  readonly residual?: Tensor;
}

interface Node<Kind extends string> {
  readonly kind: Kind;
  readonly output: Tensor;
}

export interface Embed extends Node<"embed">, Pick<Epilogue, "scale"> {
  readonly weight: Weight;
}

export interface RmsNorm extends Node<"rmsNorm">, Epilogue {
  readonly input: Tensor;
  readonly norm: Norm;
  /** Fused, in decode: the next linear computes this, as its `postNorm`. */
  readonly deferred?: boolean;
}

export interface Linear extends Node<"linear">, Epilogue {
  readonly input: Tensor;
  readonly weight: Weight;
  readonly bias?: Weight;
  /** Each row goes through the expert that this routing chose for it. */
  readonly routing?: Tensor;
  /** Fused, in decode: what makes the input, which this operation computes and stores on its way. */
  readonly postNorm?: RmsNorm;
  /** Fused: applied to the input. */
  readonly norm?: Norm;
  /** Fused: the weight's rows are gate and up in turn, and the result is `glu(gate) * up`. */
  readonly glu?: Activation;
  /** Fused: the experts' results are summed with their routing weights. */
  readonly mixed?: boolean;
}

export interface Rotate extends Node<"rotate"> {
  readonly input: Tensor;
  readonly rope: Rope;
}

/** Takes a row of queries, keys and values. It writes the last two to the cache, and gives the first. */
export interface StoreHeads extends Node<"storeHeads">, HeadSteps {
  readonly input: Tensor;
  readonly cache: Cache;
}

export interface Attention extends Node<"attention"> {
  /** The queries. */
  readonly input: Tensor;
  /** Fused, in decode: the input is that of `StoreHeads`, whose work this operation does too. */
  readonly store?: HeadSteps;
  readonly cache: Cache;
  readonly scoreScale: number;
  readonly softCap?: number;
}

/** Softmax over the experts, then the likeliest few. A row of the output is an expert and its weight. */
export interface Route extends Node<"route"> {
  readonly input: Tensor;
  /** Whether the chosen experts' weights are rescaled to sum to one. */
  readonly renormalize: boolean;
}

/** The sum of a token's expert rows, each times its routing weight. */
export interface Mix extends Node<"mix">, Epilogue {
  readonly input: Tensor;
  readonly routing: Tensor;
}

/** The inputs' rows side by side. */
export interface Concatenate extends Node<"concatenate"> {
  readonly inputs: readonly Tensor[];
}

export type Formula =
  | { readonly name: "add" | "multiply"; readonly operand: Tensor }
  | { readonly name: "scale" | "softCap"; readonly constant: number }
  | { readonly name: "activate"; readonly activation: Activation }
  | { readonly name: "slice"; readonly column: number };

export interface Elementwise extends Node<"elementwise"> {
  readonly input: Tensor;
  readonly formula: Formula;
}

export type Operation =
  Embed | RmsNorm | Linear | Rotate | StoreHeads | Attention | Route | Mix | Concatenate | Elementwise;

/** The tensors that an operation reads. */
export function inputsOf(operation: Operation): Tensor[] {
  const present = (...tensors: (Tensor | undefined)[]) => tensors.filter((tensor) => tensor !== undefined);
  switch (operation.kind) {
    case "embed":
      return [];
    case "concatenate":
      return [...operation.inputs];
    case "rotate":
    case "storeHeads":
    case "attention":
    case "route":
      return [operation.input];
    case "rmsNorm":
      return present(operation.input, operation.residual);
    case "linear":
    case "mix":
      return present(operation.input, operation.routing, operation.residual);
    case "elementwise":
      return present(operation.input, "operand" in operation.formula ? operation.formula.operand : undefined);
  }
}
