/**
 * compressed-tensors: a module with `weight_scale` holds signed codes in `weight_packed`, or bytes in `weight`.
 * Its settings for quantising activations and the KV cache are ignored: our kernels do not need them.
 */
import type { FieldLayout } from "../../graph/storage.ts";
import { blockCell, dequantizedShape, groupCell, quantizedEntry, type Reader, stemsOf } from "./entries.ts";

const FORMATS = [
  ...["pack-quantized", "int-quantized", "float-quantized", "naive-quantized"],
  ...["mxfp4-pack-quantized", "mxfp8-quantized", "mixed-precision", "dense"],
];

/** The field that each one-byte dtype holds. An I32 tensor holds integer codes of any width instead. */
const BYTE_FIELDS: Partial<Record<string, Pick<FieldLayout, "type" | "bits">>> = {
  I8: { type: "I8", bits: 8 },
  F8_E4M3: { type: "E4M3", bits: 8 },
  U8: { type: "E2M1", bits: 4 },
};

export const compressedTensors: Reader = (settings) => {
  const groups = settings.section("config_groups");
  const schemes = groups.keys.map((key) => groups.section(key));
  for (const holder of [settings, ...schemes]) {
    if (holder.has("format") && !FORMATS.includes(holder.text("format"))) {
      throw holder.unsupported("format", `the supported values are ${FORMATS.join(", ")}`);
    }
  }
  const sparsity = settings.section("sparsity_config");
  if (sparsity.has("format") && !sparsity.is("format", "dense")) {
    throw sparsity.unsupported("format", "sparse storage is not read");
  }
  if (!settings.section("transform_config").isEmpty) {
    throw settings.unsupported("transform_config", "rotated inputs are not supported");
  }
  const usual = (schemes[0] ?? groups).section("weights");
  const usualBits = usual.withDefaults({ num_bits: 4 }).count("num_bits", 32);
  const cell = usual.has("group_size") ? groupCell(usual) : blockCell(usual, "block_structure");

  return (checkpoint) =>
    stemsOf(checkpoint, "_scale").flatMap((name) => {
      const tensor = checkpoint.has(`${name}_packed`) ? `${name}_packed` : name;
      const { dtype = "", shape = [] } = checkpoint.get(tensor) ?? {};
      const field = BYTE_FIELDS[dtype];
      if (!field && dtype !== "I32") return [];
      const weightsPerElement = field ? 8 / field.bits : 32 / usualBits;
      const entry = quantizedEntry(checkpoint, dequantizedShape(shape, weightsPerElement), (layouts) => {
        const values = field ? { tensor, ...field } : layouts.codes(tensor);
        const scales = layouts.scales(`${name}_scale`, { cell });
        const groups = checkpoint.has(`${name}_g_idx`) ? layouts.groups(`${name}_g_idx`) : undefined;
        const storage = { values, scales, groups };
        if (values.type !== "U" && values.type !== "I8") return storage;

        // Integer codes are signed, and are read with half their range added. So are their zero points.
        const offset = 2 ** (values.bits - 1);
        const zeros = { ...scales, tensor: `${name}_zero_point` };
        const zeroType = checkpoint.get(zeros.tensor)?.dtype;
        if (zeroType === undefined) return { ...storage, offset };
        if (zeroType === "I32")
          return { ...storage, zeros: { ...zeros, type: "U", bits: values.bits, acrossLines: true } };
        if (zeroType !== "I8") throw layouts.mismatch(zeros.tensor);
        return { ...storage, zeros: { ...zeros, type: "I8", bits: 8 }, offset: offset - 128 };
      });
      return [[name, entry]];
    });
};
