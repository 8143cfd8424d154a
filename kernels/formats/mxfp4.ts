import type { Format } from "./format.ts";
import quantized from "./quantized.wgsl?raw";

const source = () => import("./mxfp4.wgsl?raw");

export const mxfp4: Format = {
  name: "mxfp4",
  words: 1,
  groups: { inputs: 32, words: 1 },
  levels: 32,
  // One code is that of -0.5, which passes through a subnormal f16.
  samples: { codes: [13, 9, 3, 4], affines: [0x40004000, 0x40804080] },
  fragments: [quantized, source],
};
