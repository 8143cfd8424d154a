/**
 * A weight is a recipe: which rows of which checkpoint tensors go where in one GPU array. Fusion joins
 * weights by joining recipes, so the loader writes each row straight to its final place.
 */
import type { Storage } from "./storage.ts";

/** Row `sourceRow + i * sourceStep` lands on row `targetRow + i * targetStep` of an expert, for `rows` rows. */
export interface WeightPiece {
  /** Without a storage, the rows of a vector hold only their addend. */
  readonly storage?: Storage;
  /** Counted through all the matrices of stacked experts. */
  readonly sourceRow: number;
  readonly sourceStep: number;
  readonly rows: number;
  readonly expert: number;
  readonly targetRow: number;
  readonly targetStep: number;
  readonly addend?: number;
}

/** `experts` matrices of [rows, columns]. A vector has one column. */
export interface Extent {
  readonly experts: number;
  readonly rows: number;
  readonly columns: number;
}

/** Rows that no piece fills are zero. */
export interface Weight extends Extent {
  /** Weights of one name must be equal, and share a buffer: a tied embedding is on the GPU once. */
  readonly name: string;
  readonly pieces: readonly WeightPiece[];
  /** Added to each element of a vector as it loads, for norms that store `gain - 1`. */
  readonly addend?: number;
  /** Never quantised on load, and always multiplied by float32 activations. */
  readonly exact?: boolean;
  /** The activations that multiply it are never rounded to int8. */
  readonly floatInputs?: boolean;
  readonly hints?: QuantizationHints;
}

/** What guides a matrix's quantisation, if it is quantised on load. */
export interface QuantizationHints {
  /** The gain of the norm that produces the matrix's inputs. */
  readonly gain?: Weight;
  /** Under "q4+", the matrix keeps eight bits. */
  readonly sensitive?: boolean;
  /** Scales and biases are rounded to BF16's precision, for a file that will hold them so. */
  readonly bf16Scales?: boolean;
}

export type Weights = readonly [Weight, ...Weight[]];

/**
 * The names of derived weights use these characters. They are escaped in a tensor's name, so that the two
 * cannot collide.
 */
const PUNCTUATION = /[\\()[\]{}+|#,]/g;

const IN_ORDER = { sourceRow: 0, sourceStep: 1, expert: 0, targetRow: 0, targetStep: 1 };

/** The weight that is all of a storage, with its rows in order. */
export function storedWeight(storage: Storage, { experts, rows, columns }: Extent): Weight {
  const pieces = Array.from({ length: experts }, (_, expert) => {
    return { ...IN_ORDER, storage, sourceRow: expert * rows, rows, expert };
  });
  return { name: storage.values.tensor.replace(PUNCTUATION, "\\$&"), experts, rows, columns, pieces };
}

/** A vector that needs no tensor, such as the gain of a norm without weights. */
export function filled(rows: number, value: number): Weight {
  const pieces = [{ ...IN_ORDER, rows, addend: value }];
  return { name: `filled(${rows}, ${value})`, experts: 1, rows, columns: 1, pieces };
}

/** The pieces, with the weight's addend folded into each. */
export function piecesOf({ pieces, addend }: Weight): readonly WeightPiece[] {
  return addend ? pieces.map((piece) => ({ ...piece, addend: (piece.addend ?? 0) + addend })) : pieces;
}

/** The storage of each piece that has one. */
export const storagesOf = ({ pieces }: Weight): Storage[] => pieces.flatMap(({ storage }) => storage ?? []);

/** Rows `first` to `first + rows` of each expert, such as the gate half of a fused `gate_up_proj`. */
export function sliceRows(weight: Weight, first: number, rows: number): Weight {
  const pieces = weight.pieces.flatMap((piece) => {
    const part = partBetween(piece, first, first + rows);
    return part.rows > 0 ? [{ ...part, targetRow: part.targetRow - first }] : [];
  });
  return { ...weight, name: `${weight.name}[${first}:${first + rows}]`, rows, pieces };
}

/** The even rows (parity 0) or the odd rows (parity 1) of each expert. */
export function everyOtherRow(weight: Weight, parity: number): Weight {
  const pieces = weight.pieces.flatMap((piece) => {
    const start = (piece.targetRow + parity) % 2;
    // A piece with an even step lies on rows of one parity; any other alternates.
    const stride = piece.targetStep % 2 === 0 ? 1 : 2;
    const rows = stride === 1 && start === 1 ? 0 : Math.ceil((piece.rows - start) / stride);
    if (rows === 0) return [];
    const part = partOf(piece, start, rows);
    const steps = { sourceStep: stride * part.sourceStep, targetStep: (stride * part.targetStep) / 2 };
    return [{ ...part, ...steps, targetRow: (part.targetRow - parity) / 2 }];
  });
  const rows = Math.ceil((weight.rows - parity) / 2);
  return { ...weight, name: `${weight.name}[${parity}::2]`, rows, pieces };
}

/** `rows` of a piece's rows, from its row `start`. */
export function partOf(piece: WeightPiece, start: number, rows: number): WeightPiece {
  const sourceRow = piece.sourceRow + start * piece.sourceStep;
  return { ...piece, rows, sourceRow, targetRow: piece.targetRow + start * piece.targetStep };
}

/** The part of a piece that lands on target rows `first` to `end`. Its `rows` is 0 or less if none does. */
export function partBetween(piece: WeightPiece, first: number, end: number): WeightPiece {
  const indexOf = (row: number) => Math.ceil((row - piece.targetRow) / piece.targetStep);
  const start = Math.max(0, indexOf(first));
  return partOf(piece, start, Math.min(piece.rows, indexOf(end)) - start);
}

/** One weight from experts that the checkpoint stores one by one. */
export function stackExperts(experts: readonly Weight[]): Weight {
  const [first] = experts;
  if (!first) throw new RangeError("A stack needs at least one expert.");
  return {
    ...first,
    name: `${first.name}[x${experts.length}]`,
    experts: experts.length,
    pieces: experts.flatMap((weight, expert) => piecesOf(weight).map((piece) => ({ ...piece, expert }))),
    addend: undefined,
  };
}

/** The rows of each weight, one weight after another. */
export function concatenateRows(weights: Weights): Weight {
  let rows = 0;
  const pieces = weights.flatMap((weight) => {
    const first = rows;
    rows += weight.rows;
    return piecesOf(weight).map((piece) => ({ ...piece, targetRow: first + piece.targetRow }));
  });
  return { ...weights[0], name: joinNames(weights, "+"), rows, pieces, addend: undefined };
}

/** Interleaves the rows of `even` and `odd`, so that one thread holds both a gate and its up value. */
export function interleaveRows(even: Weight, odd: Weight): Weight {
  const spread = (weight: Weight, parity: number) =>
    piecesOf(weight).map((piece) => ({
      ...piece,
      targetRow: 2 * piece.targetRow + parity,
      targetStep: 2 * piece.targetStep,
    }));
  const [evens, odds] = [spread(even, 0), spread(odd, 1)];
  // Rows that are already interleaved in the file merge back into one piece, and are read once.
  const pieces =
    evens.length === odds.length && evens.every((piece, index) => alternate(piece, odds[index]))
      ? evens.map((piece) => ({ ...piece, rows: 2 * piece.rows, sourceStep: 1, targetStep: 1 }))
      : [...evens, ...odds];
  const name = joinNames([even, odd], "|");
  return { ...even, name, rows: even.rows + odd.rows, pieces, addend: undefined };
}

/** Whether two pieces are the even and the odd rows of one stretch of a tensor. */
function alternate(even: WeightPiece, odd: WeightPiece | undefined): boolean {
  const next = { ...even, sourceRow: even.sourceRow + 1, targetRow: even.targetRow + 1 };
  const same = (key: string) => next[key as keyof WeightPiece] === odd?.[key as keyof WeightPiece];
  return even.sourceStep === 2 && even.targetStep === 2 && Object.keys({ ...next, ...odd }).every(same);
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

/** The weights anywhere in an operation, or in a list of operations. */
export function weightsIn(value: unknown): Weight[] {
  if (typeof value !== "object" || value === null) return [];
  return "pieces" in value ? [value as Weight] : Object.values(value).flatMap(weightsIn);
}
