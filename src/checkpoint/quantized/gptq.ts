/** GPTQ: transposed. A `qweight` word holds several inputs' codes, and a `qzeros` word several outputs' zero points. */
import { dequantizedShape, groupCell, quantizedEntry, type Reader, stemsOf, tensorOf } from "./entries.ts";

/** Whether the version stores each zero point minus one. */
const VERSIONS = { gptq: true, gptq_v2: false };

/** GPTQ stores other bit widths in a planar layout, which is not read. */
const BITS = [2, 3, 4, 8];

export const gptq: Reader = (given) => {
  const settings = given.withDefaults({ format: "gptq", bits: 4, group_size: 128 });
  const formatKey = settings.has("checkpoint_format") ? "checkpoint_format" : "format";
  const storedMinusOne = settings.choice(formatKey, VERSIONS);
  const usualBits = settings.count("bits", 8);
  if (!BITS.includes(usualBits)) throw settings.unsupported("bits", `GPTQ must have ${BITS.join(", ")}`);
  if (settings.has("rotation")) throw settings.unsupported("rotation", "rotated inputs are not supported");
  if (settings.flag("is_marlin_format")) throw settings.unsupported("is_marlin_format", "Marlin is not read");
  const cell = groupCell(settings);
  // With activation order (`desc_act`), a group's inputs lie anywhere in the row, and `g_idx` says where.
  const scattered = settings.flag("desc_act") && !settings.flag("static_groups");

  return (checkpoint) =>
    stemsOf(checkpoint, ".qweight").map((module) => {
      const storedShape = tensorOf(checkpoint, `${module}.qweight`).shape.toReversed();
      const entry = quantizedEntry(checkpoint, dequantizedShape(storedShape, 32 / usualBits), (layouts) => {
        const { tensor, type, bits } = layouts.codes(`${module}.qweight`);
        if (!BITS.includes(bits)) throw layouts.mismatch(tensor);
        const scales = layouts.scales(`${module}.scales`, { cell, transposed: true });
        const hasGroups = scattered && scales.cellColumns !== layouts.extent.columns;
        return {
          values: { tensor, type, bits, transposed: true, acrossLines: true },
          scales,
          zeros: { ...scales, tensor: `${module}.qzeros`, type, bits, storedMinusOne },
          groups: hasGroups ? layouts.groups(`${module}.g_idx`) : undefined,
        };
      });
      return [`${module}.weight`, entry];
    });
};
