/**
 * The checks of a graph as it is built. Shapes that do not fit each other would not fail on the GPU but read the
 * wrong memory; they are "invalid-graph". Sizes that the kernels cannot run are "unsupported-config".
 */
import { ShaderLMError } from "../error.ts";
import { embeddingTables } from "./inputs.ts";
import type { Operation, Tensor } from "./operations.ts";
import type { Weight } from "./weight.ts";

/** Kernels read eight inputs at a time. A head needs a multiple of 16, since RoPE pairs its two halves. */
const INPUT_MULTIPLE = 8;
export const HEAD_MULTIPLE = 16;

export const MAX_HEAD_SIZE = 512;
/** The delta rule and the selective scan stage several tokens' queries and keys in workgroup memory. */
export const MAX_RECURRENT_HEAD_SIZE = 256;
/** The RMS norm kernel holds a whole group in registers. */
export const MAX_NORM_GROUP = 32_768;
export const MAX_EXPERTS = 1024;
export const MAX_TAPS = 16;

export function requireValid(condition: boolean, message: string): asserts condition {
  if (!condition) throw new ShaderLMError("invalid-graph", message);
}

/** `what` names a vector, such as the bias of g.linear. */
export function requireLength(what: string, vector: Weight | undefined, length: number): void {
  requireValid(!vector || vector.rows === length, `${what} has ${vector?.rows} values, but needs ${length}.`);
}

export function requireSameWidth(operation: string, { width }: Tensor, other: Tensor): void {
  requireValid(
    width === other.width,
    `g.${operation} got widths of ${width} and ${other.width}, which must be equal.`,
  );
}

export function requireWholeHeads(operation: string, headSize: number, ...tensors: Tensor[]): void {
  for (const { width } of tensors)
    requireValid(
      width % headSize === 0,
      `g.${operation} cannot cut a width of ${width} into heads of ${headSize}.`,
    );
}

/** Refuses a table that lacks a row for some position: the lookup would leave its output unwritten. */
export function requirePositions(operations: readonly Operation[], positions: number): void {
  for (const { name, rows } of embeddingTables(operations, "position"))
    requireValid(
      rows >= positions,
      `"${name}" has rows for ${rows} positions, but there may be ${positions}.`,
    );
}

export function requireThat(condition: boolean, message: string): asserts condition {
  if (!condition) throw new ShaderLMError("unsupported-config", message);
}

export function requireAlignedColumns({ name, columns }: Weight): void {
  requireThat(
    columns % INPUT_MULTIPLE === 0,
    `"${name}" has ${columns} inputs; their number must be a multiple of ${INPUT_MULTIPLE}.`,
  );
}

/** `what` is a head, or a part of one. */
export function requireHeadSize(what: string, size: number, most: number): void {
  requireThat(
    size % HEAD_MULTIPLE === 0 && size > 0 && size <= most,
    `The ${what} is ${size}; it must be a multiple of ${HEAD_MULTIPLE}, up to ${most}.`,
  );
}
