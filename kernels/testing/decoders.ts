/** How the CPU reads each weight format, to hold the GPU's buffers against. A new format gets an entry here. */
import { halfFromBits } from "../../src/checkpoint/floats.ts";

const floatFromBits = (bits) => new Float32Array(Uint32Array.of(bits).buffer)[0];

/** Field `index` of words that hold `bits`-wide fields, the low ones first. */
function field(words: Uint32Array, index: number, bits: number): number {
  return ((words[(index * bits) >> 5] ?? 0) >>> ((index * bits) & 31)) & (2 ** bits - 1);
}

const MXFP4_MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6];

const nibble = (words, input) => field(words, 2 * (input % 4) + (input >> 2), 4);
/** The word holds `step * levels` and the bias as two f16. */
const affine = (levels) => (word) => [halfFromBits(word & 0xffff) / levels, halfFromBits(word >>> 16)];

/** `value` reads an input's value or code from a row's words in a block, and `group` reads `[step, bias]`. */
export const DECODERS = {
  f32: { value: (words, input) => floatFromBits(field(words, input, 32)) },
  f16: { value: (words, input) => halfFromBits(field(words, input, 16)) },
  bf16: { value: (words, input) => floatFromBits(field(words, input, 16) << 16) },
  q4: { value: nibble, group: affine(16) },
  q8: { value: (words, input) => field(words, input, 8), group: affine(256) },
  fp8: {
    value(words, input) {
      const code = field(words, input, 8);
      return 256 * halfFromBits(((code & 0x80) << 8) | ((code & 0x7f) << 7));
    },
    group: (word) => [floatFromBits(word), 0],
  },
  mxfp4: {
    value: (words, input) => (nibble(words, input) & 8 ? -1 : 1) * MXFP4_MAGNITUDES[nibble(words, input) & 7],
    group: (word, block) => [floatFromBits(block & 4 ? word & 0xffff0000 : word << 16), 0],
  },
};
