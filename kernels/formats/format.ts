/**
 * How weights lie on the GPU. Every format cuts a matrix into blocks of four rows (a quad) by eight
 * inputs, and stores a block as vec4u words whose components are the four rows. One load thus feeds four
 * sums that share their activations, and neighbouring threads read neighbouring words. See layout.wgsl.
 */

export const BLOCK_INPUTS = 8;
/** Inputs that share a scale and a bias in the quantised formats. */
export const GROUP_INPUTS = 64;

export interface Format {
  readonly name: string;
  /** Words a block. */
  readonly words: number;
  /** In a quantised format a weight is `scale * code / levels + bias`. */
  readonly levels?: number;
  /** WGSL that defines `decode`, `dotBlock` and `encode`; if quantised, `signedCodes` too. */
  readonly fragments: readonly string[];
  /** The CPU's reading of one row's words in a block: the value of an input, or its code. */
  decode(words: Uint32Array, input: number): number;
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
