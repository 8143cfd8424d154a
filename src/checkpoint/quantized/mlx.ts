/** MLX: a module with `scales` is quantised in groups along its rows. `biases` are the groups', not the layer's. */
import { dequantizedShape, quantizedEntry, type Reader, stemsOf } from "./entries.ts";

/** Each mode's default bit width. */
const MODES = { affine: 4, mxfp4: 4, mxfp8: 8 };

export const mlx: Reader = (settings) => {
  const bitsOf = (own: typeof settings) => {
    const bits = own.withDefaults({ mode: "affine" }).choice("mode", MODES);
    return own.withDefaults({ bits }).count("bits", 8);
  };
  const usualBits = bitsOf(settings);

  return (checkpoint) =>
    stemsOf(checkpoint, ".scales").flatMap((module) => {
      const codes = checkpoint.get(`${module}.weight`);
      if (!codes) return [];
      const isOverridden = settings.has(module) && !settings.is(module, true) && !settings.is(module, false);
      const bits = isOverridden ? bitsOf(settings.section(module)) : usualBits;
      const entry = quantizedEntry(checkpoint, dequantizedShape(codes.shape, 32 / bits), (layouts) => {
        const values = layouts.codes(`${module}.weight`);
        const scales = layouts.scales(`${module}.scales`);
        if (scales.type !== "E8M0") {
          return { values, scales, biases: layouts.scales(`${module}.biases`) };
        }
        // With any other group size, as in NVFP4, a one-byte scale is not E8M0.
        if (scales.cellColumns !== 32 || values.bits % 4 !== 0) throw layouts.mismatch(scales.tensor);
        return { values: { ...values, type: values.bits === 4 ? "E2M1" : "E4M3" } as const, scales };
      });
      return [[`${module}.weight`, entry]];
    });
};
