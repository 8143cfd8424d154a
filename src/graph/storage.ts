/**
 * How a checkpoint holds a matrix. Every layout that we read, plain or pre-quantised, is a few layouts of
 * fields laid over the matrix, and a weight is `scale * (value - zero - offset) + bias`.
 */

/** The element types that unquantised weights may have. */
export type StoredType = "F32" | "F16" | "BF16";

/** `U` is unsigned, of any width. `E4M3` is FP8, `E2M1` FP4, and `E8M0` a power of two. */
export type FieldType = StoredType | "U" | "I8" | "E4M3" | "E2M1" | "E8M0";

export const STORED_BITS: Record<StoredType, number> = { F32: 32, F16: 16, BF16: 16 };

export const isStoredType = (type: string): type is StoredType => Object.hasOwn(STORED_BITS, type);

/** One tensor, as a field for each cell of the matrix. Narrow fields fill a word from its low end. */
export interface FieldLayout {
  readonly tensor: string;
  readonly type: FieldType;
  readonly bits: number;
  /** The rows and the columns that share a field. The default is one. */
  readonly cellRows?: number;
  readonly cellColumns?: number;
  /** A line of the file runs along a column of the matrix, not along a row. */
  readonly transposed?: boolean;
  /** A word holds a field of each of several lines, not neighbours in one line. */
  readonly acrossLines?: boolean;
  /** A word holds the four even fields and then the four odd ones. */
  readonly evenFirst?: boolean;
  /** One was taken from each field. Where fields fill their word, a zero borrowed from its neighbour. */
  readonly storedMinusOne?: boolean;
}

export interface Storage {
  /** Of each matrix. The tensors of a stack hold one matrix after another. */
  readonly rows: number;
  readonly values: FieldLayout;
  readonly scales?: FieldLayout;
  readonly zeros?: FieldLayout;
  readonly biases?: FieldLayout;
  readonly offset?: number;
  /** Each column's cell in `scales` and `zeros`, where a group's columns are not neighbours. */
  readonly groups?: FieldLayout;
  /** No part of the weights: a vector that says how large each input tends to be, once `gainAddend` is added. */
  readonly gains?: FieldLayout;
  readonly gainAddend?: number;
}

/** The lines of a layout over a matrix of this size, and the bytes of each. Integers fill whole words. */
export function measureLayout(
  layout: FieldLayout,
  rows: number,
  columns: number,
): { lines: number; lineBytes: number } {
  const { type, bits, cellRows = 1, cellColumns = 1 } = layout;
  const [down, along] = [Math.ceil(rows / cellRows), Math.ceil(columns / cellColumns)];
  const [lines, fields] = layout.transposed ? [along, down] : [down, along];
  const wordsOf = (count: number) => Math.ceil((count * bits) / 32);
  if (layout.acrossLines) return { lines: wordsOf(lines), lineBytes: 4 * fields };
  return { lines, lineBytes: type === "U" ? 4 * wordsOf(fields) : (fields * bits) / 8 };
}
