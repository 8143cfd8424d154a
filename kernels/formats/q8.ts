import affine from "./affine.wgsl?raw";
import { type Format, groupsOf } from "./format.ts";
import source from "./q8.wgsl?raw";
import quantized from "./quantized.wgsl?raw";

export const q8 = (groupInputs: number): Format => ({
  name: "q8",
  words: 2,
  groups: groupsOf(groupInputs),
  levels: 256,
  fragments: [quantized, affine, source],
});
