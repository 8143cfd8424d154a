/** AWQ's GEMM layout: transposed, with eight outputs' codes in a word, the even ones first. */
import { dequantizedShape, groupCell, quantizedEntry, type Reader, stemsOf, tensorOf } from "./entries.ts";

const CODES = { type: "U", bits: 4, transposed: true, evenFirst: true } as const;

export const awq: Reader = (settings) => {
  const layout = ["version", "format", "checkpoint_format"].find(
    (key) => settings.has(key) && settings.text(key).toLowerCase() !== "gemm",
  );
  if (layout) throw settings.unsupported(layout, "of AWQ's layouts, only gemm is read");
  if (settings.is("backend", "llm-awq"))
    throw settings.unsupported("backend", "only AutoAWQ's layout is read");
  if (settings.has("bits") && !settings.is("bits", 4)) throw settings.unsupported("bits", "AWQ must have 4");
  const cell = groupCell(settings.withDefaults({ group_size: 128 }));

  return (checkpoint) =>
    stemsOf(checkpoint, ".qweight").map((module) => {
      const shape = dequantizedShape(tensorOf(checkpoint, `${module}.qweight`).shape, 8).reverse();
      const entry = quantizedEntry(checkpoint, shape, (layouts) => {
        const scales = layouts.scales(`${module}.scales`, { cell, transposed: true });
        const zeros = { ...scales, ...CODES, tensor: `${module}.qzeros` };
        return { values: { ...CODES, tensor: `${module}.qweight` }, scales, zeros };
      });
      return [`${module}.weight`, entry];
    });
};
