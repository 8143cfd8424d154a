/** AWQ's GEMM layout: transposed, with eight outputs' codes in a word, the even ones first. */
import type { Extent } from "../../graph/weight.ts";
import {
  dequantizedShape,
  MAX_GROUP_SIZE,
  quantizedEntry,
  type Reader,
  scaleLayout,
  stemsOf,
  tensorOf,
} from "./entries.ts";

const CODES = { type: "U", bits: 4, transposed: true, evenFirst: true } as const;

export const awq: Reader = (settings) => {
  const layout = ["version", "format", "checkpoint_format"].find(
    (key) => settings.has(key) && settings.text(key).toLowerCase() !== "gemm",
  );
  if (layout) throw settings.unsupported(layout, "of AWQ's layouts, only gemm is read");
  if (settings.is("backend", "llm-awq"))
    throw settings.unsupported("backend", "only AutoAWQ's layout is read");
  if (settings.has("bits") && !settings.is("bits", 4)) throw settings.unsupported("bits", "AWQ must have 4");
  const cell = [1, settings.withDefaults({ group_size: 128 }).count("group_size", MAX_GROUP_SIZE, -1)];

  return (checkpoint) =>
    stemsOf(checkpoint, ".qweight").map((module) => {
      const storageFor = (extent: Extent) => {
        const scales = scaleLayout(checkpoint, `${module}.scales`, extent, { cell, transposed: true });
        const zeros = { ...scales, ...CODES, tensor: `${module}.qzeros` };
        return { values: { ...CODES, tensor: `${module}.qweight` }, scales, zeros };
      };
      const shape = dequantizedShape(tensorOf(checkpoint, `${module}.qweight`).shape, 8).reverse();
      return [`${module}.weight`, quantizedEntry(checkpoint, shape, storageFor)];
    });
};
