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
    /** The CPU's reading of the word for a block. */
    decode(word: number, block: number): readonly [step: number, bias: number];
  };
  /** Where codes are whole numbers, they are below this. */
  readonly levels?: number;
  /** WGSL that defines `decode`, `dotBlock`, `encode` and `packAffine`; with `levels`, `signedCodes` too. */
  readonly fragments: readonly string[];
  /** The CPU's reading of one row's words in a block: the value of an input, or its code. */
  decode(words: Uint32Array, input: number): number;
}

/** Groups with a word each, which holds `step * levels` and the bias as two f16. */
export function affineGroups(inputs: number, levels: number): Format["groups"] {
  return {
    inputs,
    words: STRIP_INPUTS / inputs,
    decode: (word) => [halfFromBits(word & 0xffff) / levels, halfFromBits(word >>> 16)],
  };
}

export function floatFromBits(bits: number): number {
  return new Float32Array(Uint32Array.of(bits).buffer)[0] ?? 0;
}

export function halfFromBits(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return (bits & 0x8000 ? -1 : 1) * (exponent === 31 ? Infinity : finite);
}

/** Field `index` of words that hold `bits`-wide fields, the low ones first. */
export function field(words: Uint32Array, index: number, bits: number): number {
  return ((words[(index * bits) >> 5] ?? 0) >>> ((index * bits) & 31)) & (2 ** bits - 1);
}
