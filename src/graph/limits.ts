/** The shapes that the kernels can run. A graph is held to them as it is built. */
import { ShaderLMError } from "../error.ts";
import type { Weight } from "./weight.ts";

/** Kernels read eight inputs at a time, and the eight partners that RoPE turns them with. */
const INPUT_MULTIPLE = 8;
const HEAD_MULTIPLE = 16;

export const MAX_HEAD_SIZE = 512;
/** The delta rule stages several tokens' queries and keys in workgroup memory. */
export const MAX_DELTA_HEAD_SIZE = 256;
export const MAX_EXPERTS = 1024;
export const MAX_TAPS = 16;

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
