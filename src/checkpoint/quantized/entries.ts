/**
 * What the packings share. A module's bits and group size follow from the size that the model expects of
 * it, so per-module overrides need no reading, and every tensor is checked against that size.
 */
import { layoutsOf } from "../../../kernels/repack/repack.ts";
import { ShaderLMError } from "../../error.ts";
import type { Fields } from "../../fields.ts";
import type { CatalogEntry } from "../../graph/scope.ts";
import {
  type FieldLayout,
  isStoredType,
  measureLayout,
  STORED_BITS,
  type Storage,
} from "../../graph/storage.ts";
import { type Extent, storedWeight } from "../../graph/weight.ts";
import type { Checkpoint, StoredTensor } from "../types.ts";

export type Entries = [name: string, entry: CatalogEntry][];

/** Checks a packing's settings, and gives what finds its matrices in a checkpoint. */
export type Reader = (settings: Fields) => (checkpoint: Checkpoint) => Entries;

export const MAX_GROUP_SIZE = 2 ** 20;

/** What comes before `suffix` in each name that ends with it. */
export function stemsOf(checkpoint: Checkpoint, suffix: string): string[] {
  return [...checkpoint.keys()].flatMap((name) =>
    name.endsWith(suffix) ? name.slice(0, -suffix.length) : [],
  );
}

export function tensorOf(checkpoint: Checkpoint, name: string): StoredTensor {
  const tensor = checkpoint.get(name);
  if (!tensor) throw new ShaderLMError("missing-tensor", `The checkpoint has no tensor "${name}".`);
  return tensor;
}

/** A packed matrix. Nothing is checked until a model asks for it, since it may belong to a vision tower. */
export function quantizedEntry(
  checkpoint: Checkpoint,
  shape: readonly number[],
  storageFor: (extent: Extent) => Omit<Storage, "rows">,
): CatalogEntry {
  const recipe = (extent: Extent) => {
    const storage = { ...storageFor(extent), rows: extent.rows };
    for (const layout of layoutsOf(storage)) {
      const { start, end } = tensorOf(checkpoint, layout.tensor);
      const { lines, lineBytes } = measureLayout(layout, extent.rows, extent.columns);
      if (end - start !== extent.experts * lines * lineBytes)
        throw sizeMismatch(checkpoint, layout.tensor, extent);
    }
    return storedWeight(storage, extent);
  };
  return { dtype: "quantized", shape, recipe };
}

/** Whole numbers of up to eight bits that fill a tensor of 32-bit words. */
export function codeLayout(checkpoint: Checkpoint, tensor: string, extent: Extent): FieldLayout {
  const { dtype, start, end } = tensorOf(checkpoint, tensor);
  const bits = Math.floor((8 * (end - start)) / (extent.experts * extent.rows * extent.columns));
  if (!["U32", "I32"].includes(dtype) || bits < 1 || bits > 8) throw sizeMismatch(checkpoint, tensor, extent);
  return { tensor, type: "U", bits };
}

/** Floats or powers of two, one for each cell. `cell` is the config's, which matters where the last is cut short. */
export function scaleLayout(
  checkpoint: Checkpoint,
  tensor: string,
  extent: Extent,
  { cell = [], transposed }: { cell?: readonly number[]; transposed?: boolean } = {},
): FieldLayout {
  const { dtype, shape } = tensorOf(checkpoint, tensor);
  const [first = 1, second = 1] = shape.slice(extent.experts > 1 || shape.length > 2 ? 1 : 0);
  const cellSize = (size: number, cells: number, stated = 0) => {
    if (Math.ceil(size / stated) === cells && cells > 1) return stated;
    if (size % cells !== 0) throw sizeMismatch(checkpoint, tensor, extent);
    return size / cells;
  };
  const cellRows = cellSize(extent.rows, transposed ? second : first, cell[0]);
  const cellColumns = cellSize(extent.columns, transposed ? first : second, cell[1]);
  const layout = { tensor, cellRows, cellColumns, transposed };
  if (isStoredType(dtype)) return { ...layout, type: dtype, bits: STORED_BITS[dtype] };
  if (dtype === "U8" || dtype === "F8_E8M0") return { ...layout, type: "E8M0", bits: 8 };
  throw sizeMismatch(checkpoint, tensor, extent);
}

/** The group of each column, as 32-bit numbers. */
export function groupLayout(tensor: string, { rows }: Extent): FieldLayout {
  return { tensor, type: "U", bits: 32, cellRows: rows, transposed: true };
}

/** A shape whose last dimension holds this many weights an element. */
export function dequantizedShape(shape: readonly number[], weights: number): number[] {
  return [...shape.slice(0, -1), Math.floor((shape.at(-1) ?? 0) * weights)];
}

export function sizeMismatch(checkpoint: Checkpoint, name: string, { rows, columns }: Extent): ShaderLMError {
  const { dtype, shape } = tensorOf(checkpoint, name);
  const found = `Tensor "${name}" is ${dtype} [${shape.join(", ")}]`;
  return new ShaderLMError(
    "invalid-tensor",
    `${found}, which fits no quantised layout of ${rows} by ${columns} weights.`,
  );
}
