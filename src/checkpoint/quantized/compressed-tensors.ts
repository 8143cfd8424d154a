/**
 * compressed-tensors: a module with `weight_scale` holds signed codes in `weight_packed`, or bytes in
 * `weight`. Its settings for activations and the cache are for kernels that round them, which ours need not.
 */
import type { Fields } from "../../fields.ts";
import type { FieldLayout, Storage } from "../../graph/storage.ts";
import type { Extent } from "../../graph/weight.ts";
import type { Checkpoint } from "../types.ts";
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

const FORMATS = [
  ...["pack-quantized", "int-quantized", "float-quantized", "naive-quantized"],
  ...["mxfp4-pack-quantized", "mxfp8-quantized", "mixed-precision", "dense"],
];

/** By the tensor's dtype, but for the 32-bit words of integers. */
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
  const cell = cellOf(usual);

  return (checkpoint) =>
    stemsOf(checkpoint, "_scale").flatMap((name) => {
      const tensor = checkpoint.has(`${name}_packed`) ? `${name}_packed` : name;
      const { dtype = "", shape = [] } = checkpoint.get(tensor) ?? {};
      const field = BYTE_FIELDS[dtype];
      if (!field && dtype !== "I32") return [];
      const entry = quantizedEntry(
        checkpoint,
        dequantizedShape(shape, field ? 8 / field.bits : 32 / usualBits),
        (extent) => {
          const values = field ? { tensor, ...field } : codeLayout(checkpoint, tensor, extent);
          const scales = scaleLayout(checkpoint, `${name}_scale`, extent, { cell });
          const groups = checkpoint.has(`${name}_g_idx`) ? groupLayout(`${name}_g_idx`, extent) : undefined;
          return {
            values,
            scales,
            groups,
            ...zerosOf(checkpoint, `${name}_zero_point`, { values, scales }, extent),
          };
        },
      );
      return [[name, entry]];
    });
};

function cellOf(weights: Fields): number[] {
  if (weights.has("group_size")) return [1, weights.count("group_size", MAX_GROUP_SIZE, -1)];
  return weights.list("block_structure", (sizes, index) => sizes.count(index, MAX_GROUP_SIZE));
}

/** Integers are signed, and are read with half their range added: so are zeros, packed like them or as bytes. */
function zerosOf(
  checkpoint: Checkpoint,
  tensor: string,
  { values, scales }: { values: FieldLayout; scales: FieldLayout },
  extent: Extent,
): Pick<Storage, "zeros" | "offset"> {
  if (values.type !== "U" && values.type !== "I8") return {};
  const offset = 2 ** (values.bits - 1);
  if (!checkpoint.has(tensor)) return { offset };
  const { dtype } = tensorOf(checkpoint, tensor);
  if (dtype === "I32")
    return { zeros: { ...scales, tensor, type: "U", bits: values.bits, acrossLines: true } };
  if (dtype === "I8") return { zeros: { ...scales, tensor, type: "I8", bits: 8 }, offset: offset - 128 };
  throw sizeMismatch(checkpoint, tensor, extent);
}
