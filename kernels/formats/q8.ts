import affine from "./affine.wgsl?raw";
import { affineGroups, type Format, field } from "./format.ts";
import source from "./q8.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

export const q8 = (groupInputs: number): Format => ({
  name: "q8",
  words: 2,
  groups: affineGroups(groupInputs, 256),
  levels: 256,
  fragments: [quantized, affine, source],
  decode: (words, input) => field(words, input, 8),
});
