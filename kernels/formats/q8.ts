import { type Format, field } from "./format.ts";
import source from "./q8.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

export const q8: Format = {
  name: "q8",
  words: 2,
  levels: 256,
  fragments: [quantized, source],
  decode: (words, input) => field(words, input, 8),
};
