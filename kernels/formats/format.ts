/**
 * How weights lie on the GPU. Every format cuts a matrix into blocks of four rows (a quad) by eight
 * inputs, and stores a block as vec4u words whose components are the four rows. One load thus feeds four
 * sums that share their activations, and neighbouring threads read neighbouring words. See layout.wgsl.
 */

export const BLOCK_INPUTS = 8;
/** A row of a quantised format is whole strips of this many inputs. A strip is one group or two. */
export const STRIP_INPUTS = 64;
/** Inputs that share a scale and a bias, unless a checkpoint comes with smaller groups. */
export const GROUP_INPUTS = 64;

export interface Format {
  readonly name: string;
  /** Words a block. */
  readonly words: number;
  /** In a quantised format, a weight is `step * code + bias`, with a step and a bias for each group. */
  readonly groups?: {
    readonly inputs: number;
    /** The words that a strip has for them. */
    readonly words: number;
  };
  /** Where codes are whole numbers, they are below this. */
  readonly levels?: number;
  /** WGSL that defines `decode`, `dotBlock`, `encode` and `packAffine`; with `levels`, `signedCodes` too. */
  readonly fragments: readonly string[];
}

/** Groups that have a word each. */
export const groupsOf = (inputs: number): Format["groups"] => ({ inputs, words: STRIP_INPUTS / inputs });
