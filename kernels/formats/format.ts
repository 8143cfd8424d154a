/**
 * The weight formats on the GPU. Every format cuts a matrix into blocks of four rows (a quad) by eight
 * inputs, and stores a block as vec4u words whose components are the four rows. One load thus feeds four dot
 * products that share their activations, and neighbouring threads' loads coalesce. See layout.wgsl.
 */
import type { Fragment } from "../../src/gpu/compose.ts";

export const BLOCK_INPUTS = 8;
/** A strip is this many inputs of a row: one quantisation group or two. A quantised row is whole strips. */
export const STRIP_INPUTS = 64;
/** The group size: the inputs that share a scale and a bias, unless a checkpoint comes with smaller groups. */
export const GROUP_INPUTS = 64;

/** Weights that every format without a table holds exactly. */
export const SAMPLE_VALUES = [-6, -1, 3, 4];

/** In a quantised format, a weight is `step * code + bias`, with a step and a bias for each group. */
export interface Groups {
  readonly inputs: number;
  /** The words per strip that hold the groups' steps and biases. */
  readonly words: number;
  /** The middle code is zero, and no bias is stored. */
  readonly symmetric?: boolean;
}

export interface Format {
  readonly name: string;
  /** The vec4u words per block. */
  readonly words: number;
  /** The bits of each code beyond those in `words`. */
  readonly highBits?: number;
  readonly groups?: Groups;
  /** The bits of a code, if it may be any integer and a weight is linear in it. */
  readonly integerBits?: number;
  /** Whether a GEMV may round its inputs to int8. That costs as much accuracy as 8-bit weights do, so only coarser ones may. */
  readonly takesInt8?: boolean;
  /** The number of distinct codes, if they are integers. */
  readonly levels?: number;
  /**
   * For the self-test: the code of each of SAMPLE_VALUES, and two words of step and bias, which give those
   * values and their doubles.
   */
  readonly samples: {
    readonly codes: readonly number[];
    readonly affines?: readonly number[];
    /** In place of SAMPLE_VALUES. */
    readonly values?: readonly number[];
  };
  /**
   * WGSL that defines `decode`, `encode` and `packAffine`; with `levels`, `signedCodes` too. For the GEMV,
   * `addProducts` sums over the blocks of one group, and `addRun` applies the group's scale to that sum.
   */
  readonly fragments: readonly Fragment[];
}

/** Groups whose step and bias take one word each. */
export const groupsOf = (inputs: number): Groups => ({ inputs, words: STRIP_INPUTS / inputs });

export function wordsPerQuad(columns: number, { words, highBits = 0, groups }: Format): number {
  return (columns / BLOCK_INPUTS) * (words + highBits / 4) + (columns / STRIP_INPUTS) * (groups?.words ?? 0);
}
