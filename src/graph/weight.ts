/**
 * A weight is a recipe: which rows of which checkpoint tensors go where in one GPU array. Fusion joins
 * weights by joining recipes, so the loader writes each row straight to its final place.
 */

/** The element types that weights may have in a checkpoint. */
export type StoredType = "F32" | "F16" | "BF16";

/** A run of rows of one checkpoint tensor, whose leading dimensions count as rows. */
export interface WeightPiece {
  readonly tensor: string;
  readonly type: StoredType;
  readonly sourceRow: number;
  readonly rows: number;
  readonly expert: number;
  /** Row `i` of the run lands on row `targetRow + i * targetStep` of its expert. */
  readonly targetRow: number;
  readonly targetStep: number;
}

/** `experts` matrices of [rows, columns]. A vector has one column. Rows that no piece fills are zero. */
export interface Weight {
  /** Equal names mean equal contents: a tied embedding is on the GPU once. */
  readonly name: string;
  readonly experts: number;
  readonly rows: number;
  readonly columns: number;
  readonly pieces: readonly WeightPiece[];
  /** Added to each element of a vector as it loads, for norms that store `gain - 1`. */
  readonly addend?: number;
  /** Never quantised, and never multiplied by rounded activations. */
  readonly exact?: boolean;
}

export type Weights = readonly [Weight, ...Weight[]];

/** Rows `first` to `first + rows` of each expert, such as the gate half of a fused `gate_up_proj`. */
export function sliceRows(weight: Weight, first: number, rows: number): Weight {
  return {
    ...weight,
    name: `${weight.name}[${first}:${first + rows}]`,
    rows,
    pieces: weight.pieces.map((piece) => ({ ...piece, sourceRow: piece.sourceRow + first, rows })),
  };
}

/** One weight from experts that the checkpoint stores one by one. */
export function stackExperts(experts: readonly Weight[]): Weight {
  const [first] = experts;
  if (!first) throw new RangeError("A stack needs at least one expert.");
  return {
    ...first,
    name: `${first.name}[x${experts.length}]`,
    experts: experts.length,
    pieces: experts.flatMap((weight, expert) => weight.pieces.map((piece) => ({ ...piece, expert }))),
  };
}

/** The rows of each weight, one weight after another. */
export function concatenateRows(weights: Weights): Weight {
  let rows = 0;
  const pieces = weights.flatMap((weight) => {
    const first = rows;
    rows += weight.rows;
    return weight.pieces.map((piece) => ({ ...piece, targetRow: first + piece.targetRow }));
  });
  return { ...weights[0], name: joinNames(weights, "+"), rows, pieces };
}

/** Rows of `even` and `odd` in turn, so that one thread holds both a gate and its up value. */
export function interleaveRows(even: Weight, odd: Weight): Weight {
  const pieces = [even, odd].flatMap((weight, parity) =>
    weight.pieces.map((piece) => ({
      ...piece,
      targetRow: 2 * piece.targetRow + parity,
      targetStep: 2 * piece.targetStep,
    })),
  );
  return { ...even, name: joinNames([even, odd], "|"), rows: even.rows + odd.rows, pieces };
}

/** "a.q.weight" and "a.k.weight" give "a.{q.weight+k.weight}". */
function joinNames(weights: Weights, separator: string): string {
  const path = weights[0].name.split(".");
  let prefix = "";
  for (const step of path.slice(0, -1)) {
    if (!weights.every(({ name }) => name.startsWith(`${prefix}${step}.`))) break;
    prefix += `${step}.`;
  }
  return `${prefix}{${weights.map(({ name }) => name.slice(prefix.length)).join(separator)}}`;
}
