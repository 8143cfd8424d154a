/** The quantisation methods, by config.json's `quant_method`. An MLX checkpoint lacks that key. */
import { awq } from "./awq.ts";
import { compressedTensors } from "./compressed-tensors.ts";
import type { Reader } from "./entries.ts";
import { fp8 } from "./fp8.ts";
import { gptq } from "./gptq.ts";
import { mlx } from "./mlx.ts";
import { mxfp4 } from "./mxfp4.ts";

const READERS = { awq, "compressed-tensors": compressedTensors, fp8, gptq, mxfp4 };

export const readQuantization: Reader = (settings) => {
  const isMlx = !settings.has("quant_method") && settings.has("group_size");
  return (isMlx ? mlx : settings.choice("quant_method", READERS))(settings);
};
