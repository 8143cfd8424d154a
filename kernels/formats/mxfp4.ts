import { type Format, field, floatFromBits } from "./format.ts";
import source from "./mxfp4.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

const MAGNITUDES = [0, 0.5, 1, 1.5, 2, 3, 4, 6];

export const mxfp4: Format = {
  name: "mxfp4",
  words: 1,
  groups: {
    inputs: 32,
    words: 1,
    decode: (word, block) => [floatFromBits(block & 4 ? word & 0xffff0000 : word << 16), 0],
  },
  levels: 32,
  fragments: [quantized, source],
  decode(words, input) {
    const code = field(words, 2 * (input % 4) + (input >> 2), 4);
    return (code & 8 ? -1 : 1) * (MAGNITUDES[code & 7] ?? 0);
  },
};
