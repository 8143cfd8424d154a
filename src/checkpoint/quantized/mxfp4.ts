/** MXFP4 as gpt-oss has it: `_blocks` of 32 four-bit floats, and `_scales` with a power of two for each. */
import { dequantizedShape, quantizedEntry, type Reader, stemsOf, tensorOf } from "./entries.ts";

const GROUP_SIZE = 32;

export const mxfp4: Reader = () => (checkpoint) =>
  stemsOf(checkpoint, "_blocks").map((name) => {
    const shape = dequantizedShape(tensorOf(checkpoint, `${name}_blocks`).shape.slice(0, -1), GROUP_SIZE);
    const storage = {
      values: { tensor: `${name}_blocks`, type: "E2M1", bits: 4 },
      scales: { tensor: `${name}_scales`, type: "E8M0", bits: 8, cellColumns: GROUP_SIZE },
    } as const;
    return [name, quantizedEntry(checkpoint, shape, () => storage)];
  });
