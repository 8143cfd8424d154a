/** GPTQ: transposed, with several inputs' codes in a word, and several outputs' zeros. */
import type { Extent } from "../../graph/weight.ts";
import {
  codeLayout,
  dequantizedShape,
  groupLayout,
  MAX_GROUP_SIZE,
  quantizedEntry,
  type Reader,
  scaleLayout,
  sizeMismatch,
  stemsOf,
  tensorOf,
} from "./entries.ts";

/** Whether zeros are stored less one. */
const VERSIONS = { gptq: true, gptq_v2: false };

/** Other widths lie in planes. */
const BITS = [2, 3, 4, 8];

export const gptq: Reader = (given) => {
  const settings = given.withDefaults({ format: "gptq", bits: 4, group_size: 128 });
  const storedMinusOne = settings.choice(
    settings.has("checkpoint_format") ? "checkpoint_format" : "format",
    VERSIONS,
  );
  const usualBits = settings.count("bits", 8);
  if (!BITS.includes(usualBits)) throw settings.unsupported("bits", `GPTQ must have ${BITS.join(", ")}`);
  if (settings.has("rotation")) throw settings.unsupported("rotation", "rotated inputs are not supported");
  if (settings.flag("is_marlin_format")) throw settings.unsupported("is_marlin_format", "Marlin is not read");
  const cell = [1, settings.count("group_size", MAX_GROUP_SIZE, -1)];
  // In activation order, a group's inputs lie anywhere in the row.
  const scattered = settings.flag("desc_act") && !settings.flag("static_groups");

  return (checkpoint) =>
    stemsOf(checkpoint, ".qweight").map((module) => {
      const storageFor = (extent: Extent) => {
        const { tensor, type, bits } = codeLayout(checkpoint, `${module}.qweight`, extent);
        if (!BITS.includes(bits)) throw sizeMismatch(checkpoint, tensor, extent);
        const scales = scaleLayout(checkpoint, `${module}.scales`, extent, { cell, transposed: true });
        const hasGroups = scattered && scales.cellColumns !== extent.columns;
        return {
          values: { tensor, type, bits, transposed: true, acrossLines: true },
          scales,
          zeros: { ...scales, tensor: `${module}.qzeros`, type, bits, storedMinusOne },
          groups: hasGroups ? groupLayout(`${module}.g_idx`, extent) : undefined,
        };
      };
      const storedShape = tensorOf(checkpoint, `${module}.qweight`).shape.toReversed();
      return [
        `${module}.weight`,
        quantizedEntry(checkpoint, dequantizedShape(storedShape, 32 / usualBits), storageFor),
      ];
    });
};
