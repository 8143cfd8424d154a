import source from "./f16.wgsl?raw";
import floating from "./floating.wgsl?raw";
import { type Format, field, halfFromBits } from "./format.ts";

export const f16: Format = {
  name: "f16",
  words: 4,
  fragments: [floating, source],
  decode: (words, input) => halfFromBits(field(words, input, 16)),
};
