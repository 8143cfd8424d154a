/**
 * How a checkpoint stores a matrix. Every format that we read, plain or pre-quantised, is a few tensors of
 * bit fields, each with a `FieldLayout`, and a weight is `scale * (value - zero - offset) + bias`.
 */
import type { LoraUpdate } from "./lora.ts";

/** The element types that unquantised weights may have. */
export type StoredType = "F32" | "F16" | "BF16";

/** `U` is unsigned, of any width. `E4M3` is FP8, `E2M1` FP4, and `E8M0` a power of two. A `block` holds a cell's codes and scales. */
export type FieldType = StoredType | "U" | "I8" | "E4M3" | "E2M1" | "E8M0" | "block";

export const STORED_BITS: Record<StoredType, number> = { F32: 32, F16: 16, BF16: 16 };

export const isStoredType = (type: string): type is StoredType => Object.hasOwn(STORED_BITS, type);

/** How one tensor holds a bit field for each cell of the matrix. Fields fill a 32-bit word from its low end. */
export interface FieldLayout {
  readonly tensor: string;
  readonly type: FieldType;
  readonly bits: number;
  /** A cell is the rows and columns that share a field, such as a quantisation group. Both default to one. */
  readonly cellRows?: number;
  readonly cellColumns?: number;
  /** A line is a row of the stored tensor. If transposed, it runs along a column of the matrix. */
  readonly transposed?: boolean;
  /** A word holds one field from each of several lines, not neighbours in one line, as in GPTQ's `qweight`. */
  readonly acrossLines?: boolean;
  /** A word holds the four even fields and then the four odd ones, as in AWQ. */
  readonly evenFirst?: boolean;
  /** GPTQ v1 stores each zero point minus one. With 2, 4 or 8 bits, a zero point of 0 borrows from the next field. */
  readonly storedMinusOne?: boolean;
}

/** What each of ggml's blocks holds. Its bytes are one field, of the type "block". */
export interface BlockCodes {
  /** ggml's number for the type. */
  readonly id: number;
  /** The bits of an integer that holds any code. */
  readonly bits: number;
  readonly groupInputs: number;
  /** The middle code is zero, and the groups have no bias. */
  readonly symmetric: boolean;
  /** If the file holds indices into a table of codes, the GPU format that has the same table. */
  readonly table?: "iq4" | "mxfp4";
}

export interface Storage {
  /** The rows of each matrix. The tensors of stacked experts hold one matrix after another. */
  readonly rows: number;
  /** Set for plain floats whose rows are shorter than the weight's. The inputs of the other columns must be zero. */
  readonly columns?: number;
  readonly values: FieldLayout;
  readonly blocks?: BlockCodes;
  readonly scales?: FieldLayout;
  readonly zeros?: FieldLayout;
  readonly biases?: FieldLayout;
  readonly offset?: number;
  /** `g_idx`: each column's cell in `scales` and `zeros`, where a group's columns are not neighbours. */
  readonly groups?: FieldLayout;
  /** Only for search.wgsl: the preceding norm's gain, which plus `gainAddend` says how large each input tends to be. */
  readonly gains?: FieldLayout;
  readonly gainAddend?: number;
  /** A row is `[outer][inner]` equal runs of columns, each a multiple of eight, and is stored as `[inner][outer]`. */
  readonly swappedColumns?: { readonly outer: number; readonly inner: number };
  readonly lora?: LoraUpdate;
}

export const isQuantized = (storage?: Storage): boolean => Boolean(storage?.scales ?? storage?.blocks);

/** The number of lines, and the bytes per line, for a matrix of this size. Unsigned codes are padded to whole words. */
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
