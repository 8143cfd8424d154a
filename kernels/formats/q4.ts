import affine from "./affine.wgsl?raw";
import { affineGroups, type Format, field } from "./format.ts";
import source from "./q4.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

export const q4 = (groupInputs: number): Format => ({
  name: "q4",
  words: 1,
  groups: affineGroups(groupInputs, 16),
  levels: 16,
  fragments: [quantized, affine, source],
  decode: (words, input) => field(words, 2 * (input % 4) + (input >> 2), 4),
});
