import { type Format, field, floatFromBits, halfFromBits, STRIP_INPUTS } from "./format.ts";
import source from "./fp8.wgsl?raw";

export const fp8 = (groupInputs: number): Format => ({
  name: "fp8",
  words: 2,
  groups: {
    inputs: groupInputs,
    words: STRIP_INPUTS / groupInputs,
    decode: (word) => [floatFromBits(word), 0],
  },
  fragments: [source],
  decode(words, input) {
    const code = field(words, input, 8);
    return 256 * halfFromBits(((code & 0x80) << 8) | ((code & 0x7f) << 7));
  },
});
