/** FP8: E4M3 weights times a scale for each block, row or tensor. Its name may end in `_inv`, but it multiplies. */
import { MAX_GROUP_SIZE, quantizedEntry, type Reader, scaleLayout } from "./entries.ts";

export const fp8: Reader = (settings) => {
  const cell = settings.list("weight_block_size", (sizes, index) => sizes.count(index, MAX_GROUP_SIZE));
  return (checkpoint) =>
    [...checkpoint]
      .filter(([, { dtype }]) => dtype === "F8_E4M3")
      .map(([tensor, { shape }]) => {
        const scales = checkpoint.has(`${tensor}_scale`) ? `${tensor}_scale` : `${tensor}_scale_inv`;
        const entry = quantizedEntry(checkpoint, shape, (extent) => ({
          values: { tensor, type: "E4M3", bits: 8 },
          scales: scaleLayout(checkpoint, scales, extent, { cell }),
        }));
        return [tensor, entry];
      });
};
