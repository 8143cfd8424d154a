import { type Format, field } from "./format.ts";
import source from "./q4.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

export const q4: Format = {
  name: "q4",
  words: 1,
  levels: 16,
  fragments: [quantized, source],
  decode: (words, input) => field(words, 2 * (input % 4) + (input >> 2), 4),
};
