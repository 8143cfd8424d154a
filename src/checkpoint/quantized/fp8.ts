/** FP8: E4M3 weights times a scale for each block, row or tensor. Even a scale named `_scale_inv` multiplies. */
import { blockCell, quantizedEntry, type Reader } from "./entries.ts";

export const fp8: Reader = (settings) => {
  const cell = blockCell(settings, "weight_block_size");
  return (checkpoint) =>
    [...checkpoint]
      .filter(([, { dtype }]) => dtype === "F8_E4M3")
      .map(([tensor, { shape }]) => {
        const scales = checkpoint.has(`${tensor}_scale`) ? `${tensor}_scale` : `${tensor}_scale_inv`;
        const entry = quantizedEntry(checkpoint, shape, (layouts) => ({
          values: { tensor, type: "E4M3", bits: 8 },
          scales: layouts.scales(scales, { cell }),
        }));
        return [tensor, entry];
      });
};
