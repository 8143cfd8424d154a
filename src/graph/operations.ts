/**
 * The graph as data: a list of operations, each of which makes one tensor. A field marked "fused" is
 * never set by a model; the compiler folds a neighbouring operation into it.
 */
import type { Weight } from "./weight.ts";

/** Float32 rows of `width` values: one row a token, or one for each of its chosen experts or of its audio frames. */
export interface Tensor {
  readonly id: number;
  readonly width: number;
  readonly rowsPerToken: number;
}

/** The part of each row of `tensor` that starts at `column`. It lets a kernel read part of a fused output in place. */
export interface Columns {
  readonly tensor: Tensor;
  readonly column: number;
}

/** "gelu" is the exact form, with erf. */
export type Activation = "silu" | "gelu" | "geluTanh" | "relu" | "sigmoid" | "tanh";

/** `(up + 1) * gate * sigmoid(sharpness * gate)`, with the gate at most `limit` and `up` within it. */
export interface ClampedGlu {
  readonly limit: number;
  readonly sharpness: number;
}

export interface Norm {
  /** The norm's learned weight. Its length is a row's, or a head's to normalise each head separately. */
  readonly gain: Weight;
  readonly epsilon: number;
}

/** RoPE. Element `i` of a head is rotated with element `i + frequencies.length`. */
export interface Rope {
  /** Radians per position, rounded to float32 as PyTorch holds them. */
  readonly frequencies: readonly number[];
  /** Multiplies the sines and cosines. */
  readonly magnitude: number;
  /** Added to each position. */
  readonly offset?: number;
  /** LongRoPE: once a sequence is longer than `after`, all of its positions use these frequencies. */
  readonly long?: { readonly after: number; readonly frequencies: readonly number[] };
  /**
   * M-RoPE: an image takes fewer positions than tokens, so a later token's position is reduced by its
   * sequence's `ropeLag`.
   */
  readonly lags?: boolean;
  /** The table has angles for each row of a run, not for each position. The host writes them, for images. */
  readonly byRow?: boolean;
}

/** One layer's KV cache. */
export interface Cache {
  readonly id: number;
  readonly heads: number;
  readonly headSize: number;
  /** A sliding window: how many positions a query sees, its own included. Without it, all of them. */
  readonly window?: number;
  /** Cross attention: the cache holds this many positions of an encoder's output, and each query sees them all. */
  readonly crossLength?: number;
}

/** Fused: the QK norm and RoPE of new heads. The gain holds the queries', the keys', then any values'. */
export interface HeadSteps {
  readonly norm?: Norm & {
    /** "heads": each Q and K head. "projections": all of Q and all of K. "allHeads": each Q, K and V head. */
    readonly over: "heads" | "projections" | "allHeads";
  };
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

/** Rows that the caller supplies. */
export type Input = Node<"input">;

/** The sines of each position's angles and then their cosines, or the two interleaved. */
export interface Sinusoids extends Node<"sinusoids"> {
  readonly rope: Rope;
  readonly interleaved: boolean;
}

export interface Embed extends Node<"embed">, Epilogue {
  readonly weight: Weight;
  /** What indexes the table. A tensor holds an index for each row. */
  readonly by: "token" | "position" | "tokenType" | Tensor;
}

export interface RmsNorm extends Node<"rmsNorm">, Epilogue {
  readonly input: Tensor;
  readonly norm: Norm;
  /** Fused: the result is multiplied by `silu(gate)`, before the epilogue. */
  readonly gate?: Columns;
  /** Fused: a learned scalar, which multiplies the result after its epilogue. */
  readonly factor?: Weight;
  /** Fused, in decode: the next linear computes this, as its `postNorm`. */
  readonly deferred?: boolean;
}

export interface LayerNorm extends Node<"layerNorm"> {
  readonly input: Tensor;
  readonly norm: Norm;
  readonly bias?: Weight;
}

export interface Softmax extends Node<"softmax"> {
  readonly input: Tensor;
}

export interface Linear extends Node<"linear">, Epilogue {
  readonly input: Tensor;
  readonly weight: Weight;
  readonly bias?: Weight;
  /** Each row goes through the expert that this routing chose for it. */
  readonly routing?: Tensor;
  /** Fused, in decode: the norm that produces the input, which this operation computes and also stores. */
  readonly postNorm?: RmsNorm;
  /** Fused: applied to the input. */
  readonly norm?: Norm;
  /** Fused: the weight's rows interleave gate and up, and the result is `glu(gate) * up`. */
  readonly glu?: Activation | ClampedGlu;
  /** Fused: applied to the result, which `multiplier` then multiplies. Both precede the epilogue. */
  readonly activation?: Activation;
  readonly multiplier?: Columns;
  /** Fused: the experts' results are summed with their routing weights. */
  readonly mixed?: boolean;
}

/** Applies RoPE to the first `2 * frequencies.length` elements of each head. */
export interface Rotate extends Node<"rotate"> {
  readonly input: Tensor;
  readonly headSize: number;
  readonly rope: Rope;
}

/**
 * Takes rows that start with Q, K and V. Writes K and V to the KV cache, and outputs Q. For cross attention
 * there is no Q.
 */
export interface StoreHeads extends Node<"storeHeads">, HeadSteps {
  readonly input: Tensor;
  readonly cache: Cache;
}

export interface Scoring {
  /** A query sees later positions too, and a window reaches as far forward as back. Only for packed programs. */
  readonly bidirectional?: boolean;
  /** In prefill, the tokens of an image see all of that image: see `imageEnds` in cache.wgsl. */
  readonly seesWholeImages?: boolean;
  /** Added to the scores: [2 * reach + 1][head], by the key's position less the query's, clamped to the reach. */
  readonly distanceBias?: Weight;
  /** Scores become `softCap * tanh(score / softCap)`. */
  readonly softCap?: number;
  /** Attention sinks: a learned score for each head, which joins the softmax's denominator but has no value. */
  readonly sinks?: Weight;
  /** The products of queries and keys are never summed in f16, where a large term would swamp the others. */
  readonly floatScores?: boolean;
  /** Scores are multiplied by `1 + beta * ln(1 + floor(position / period))`. */
  readonly positionScale?: { readonly beta: number; readonly period: number };
}

export interface Attention extends Node<"attention">, Scoring, HeadSteps {
  /** The queries. */
  readonly input: Tensor;
  /** Fused, in decode: the input is that of `StoreHeads`, whose work this operation does too. */
  readonly stores?: boolean;
  readonly cache: Cache;
  readonly scoreScale: number;
}

/** A causal depthwise convolution. Each channel keeps its last `taps - 1` inputs as recurrent state. */
export interface Convolve extends Node<"convolve"> {
  readonly stateId: number;
  readonly input: Columns;
  /** [channel][tap], the oldest tap first. */
  readonly weight: Weight;
  readonly bias?: Weight;
  /** Fused, in the order in which they apply. The gates multiply. */
  readonly inputGate?: Columns;
  readonly activation?: Activation;
  readonly outputGate?: Columns;
}

/** Linear attention. Each value head keeps a matrix from keys to values, which a token decays, updates and reads. */
export interface Recurrence<Kind extends string = string> extends Node<Kind> {
  readonly stateId: number;
  readonly query: Columns;
  readonly key: Columns;
  readonly value: Columns;
  /** For each value head: the matrix shrinks by `exp(-exp(logRate) * softplus(decay + decayBias))`. */
  readonly decay: Columns;
  readonly logRate: Weight;
  readonly decayBias: Weight;
  readonly keyHeads: number;
  readonly keySize: number;
}

/** The gated delta rule. A token corrects what the matrix holds for its key towards its value. */
export interface DeltaRule extends Recurrence<"deltaRule"> {
  /** For each value head: the logit of beta, the share of the error that is corrected. */
  readonly strength: Columns;
}

/**
 * Mamba-2's selective scan, whose C, B, x and dt are the query, key, value and decay. A token adds its key times its
 * value to the matrix, scaled by the time step, `softplus(decay + decayBias)`.
 */
export interface SelectiveScan extends Recurrence<"selectiveScan"> {
  /** Clamps the time step, in the decay too. */
  readonly timeStepLimit: { readonly min: number; readonly max: number };
  /** D: for each head, the share of the value that is added to the result. */
  readonly skip: Weight;
  /** z: the sum is multiplied by `silu(gate)`. */
  readonly gate: Columns;
}

export interface Routing {
  /** Whether the chosen experts' weights are rescaled to sum to one. */
  readonly renormalize: boolean;
  /** What turns logits into weights. The default is a softmax over all experts. */
  readonly scoring?: "softmax" | "sigmoid";
  /** Added to sigmoid scores to choose the experts, but not to weight them. */
  readonly selectionBias?: Weight;
  /** Multiplies each expert's final weight. */
  readonly expertScale?: Weight;
}

/** Top-k routing. A row of the output is an expert and its weight. */
export interface Route extends Node<"route">, Routing {
  readonly input: Tensor;
}

/** The sum of a token's expert rows, each times its routing weight. */
export interface Mix extends Node<"mix">, Epilogue {
  readonly input: Tensor;
  readonly routing: Tensor;
}

/** sentence-transformers' names. The weighted mean weighs each token by its position, counted from one. */
export type PoolingMode = "cls" | "max" | "mean" | "mean_sqrt_len_tokens" | "weightedmean" | "lasttoken";

/**
 * From a row for each token to a row for each sequence, which holds the result of each mode in turn. It begins a
 * stage of its own, in which a step's "tokens" are the sequences.
 */
export interface Pool extends Node<"pool"> {
  readonly input: Tensor;
  readonly modes: readonly PoolingMode[];
}

/**
 * im2col for a convolution over one packed sequence: a row holds `taps` neighbouring rows of the input, as
 * [channel][tap], with zeros past the sequence's ends. The stride is the ratio of the two tensors' `rowsPerToken`.
 */
export interface Unfold extends Node<"unfold"> {
  readonly input: Tensor;
  readonly taps: number;
}

/** The inputs' rows side by side. */
export interface Concatenate extends Node<"concatenate"> {
  readonly inputs: readonly Tensor[];
}

/** A `Weight` must be a vector, which applies to every row. A narrower operand repeats each of its values. */
export type Operand = Tensor | Weight | number;

export type Arithmetic = "add" | "subtract" | "multiply" | "divide" | "power";

export type Formula =
  | { readonly name: Arithmetic | "min" | "max"; readonly operand: Operand; readonly operandFirst?: boolean }
  | ({ readonly name: "clampedGlu"; readonly operand: Tensor } & ClampedGlu)
  | { readonly name: "divideByRoot"; readonly operand: Weight }
  | { readonly name: "dropout"; readonly rate: number; readonly seed: number }
  | { readonly name: "softCap"; readonly cap: number }
  | { readonly name: "clamp"; readonly min: number; readonly max: number }
  | { readonly name: "activate"; readonly activation: Activation }
  | { readonly name: "slice"; readonly column: number }
  /** Keeps the first `size` of every `paddedSize` values. Both are multiples of four. */
  | { readonly name: "unpad"; readonly size: number; readonly paddedSize: number };

export interface Elementwise extends Node<"elementwise"> {
  readonly input: Tensor;
  readonly formula: Formula;
  /** Fused: earlier operations whose results this one computes as it goes. */
  readonly chain?: readonly Elementwise[];
}

export type Operation =
  | Input
  | Sinusoids
  | Embed
  | RmsNorm
  | LayerNorm
  | Softmax
  | Linear
  | Rotate
  | StoreHeads
  | Attention
  | Convolve
  | DeltaRule
  | SelectiveScan
  | Route
  | Mix
  | Pool
  | Unfold
  | Concatenate
  | Elementwise;
