/**
 * What the quantisation methods share. A module's bits and group size follow from the size that the model
 * expects of it, so per-module overrides need no reading, and every tensor is checked against that size.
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

type Entries = [name: string, entry: CatalogEntry][];

/** Checks a method's settings, and returns a function that finds its quantised matrices in a checkpoint. */
export type Reader = (settings: Fields) => (checkpoint: Checkpoint) => Entries;

const MAX_GROUP_SIZE = 2 ** 20;

/** The rows and columns of a cell, which share a scale: from `group_size`, or from a block size such as FP8's. */
export const groupCell = (settings: Fields) => [1, settings.count("group_size", MAX_GROUP_SIZE, -1)];
export const blockCell = (settings: Fields, key: string): number[] =>
  settings.list(key, (sizes, index) => sizes.count(index, MAX_GROUP_SIZE));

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

/** A quantised matrix. Nothing is checked until a model asks for it, since it may belong to a vision tower. */
export function quantizedEntry(
  checkpoint: Checkpoint,
  shape: readonly number[],
  storageFor: (layouts: Layouts) => Omit<Storage, "rows">,
): CatalogEntry {
  const recipe = (extent: Extent) => {
    const layouts = new Layouts(checkpoint, extent);
    const storage = { ...storageFor(layouts), rows: extent.rows };
    for (const layout of layoutsOf(storage)) {
      const { start, end } = tensorOf(checkpoint, layout.tensor);
      const { lines, lineBytes } = measureLayout(layout, extent.rows, extent.columns);
      if (end - start !== extent.experts * lines * lineBytes) throw layouts.mismatch(layout.tensor);
    }
    return storedWeight(storage, extent);
  };
  return { dtype: "quantized", shape, recipe };
}

/** `shape`, with its last dimension counted in weights instead of in stored elements. */
export function dequantizedShape(shape: readonly number[], weightsPerElement: number): number[] {
  return [...shape.slice(0, -1), Math.floor((shape.at(-1) ?? 0) * weightsPerElement)];
}

/** Infers the layouts of one matrix's tensors, from their sizes and the extent that the model expects. */
class Layouts {
  readonly #checkpoint: Checkpoint;
  readonly extent: Extent;

  constructor(checkpoint: Checkpoint, extent: Extent) {
    this.#checkpoint = checkpoint;
    this.extent = extent;
  }

  /** Unsigned integers of up to eight bits, in a tensor of 32-bit words. */
  codes(tensor: string): FieldLayout {
    const { experts, rows, columns } = this.extent;
    const { dtype, start, end } = tensorOf(this.#checkpoint, tensor);
    const bits = Math.floor((8 * (end - start)) / (experts * rows * columns));
    if (!["U32", "I32"].includes(dtype) || bits < 1 || bits > 8) throw this.mismatch(tensor);
    return { tensor, type: "U", bits };
  }

  /** A float or a power of two for each cell. `cell` is the config's size, needed if the last cell is partial. */
  scales(tensor: string, options: { cell?: readonly number[]; transposed?: boolean } = {}): FieldLayout {
    const { cell = [], transposed } = options;
    const { dtype, shape } = tensorOf(this.#checkpoint, tensor);
    const [first = 1, second = 1] = shape.slice(this.extent.experts > 1 || shape.length > 2 ? 1 : 0);
    const cellSize = (size: number, cells: number, stated = 0) => {
      if (Math.ceil(size / stated) === cells && cells > 1) return stated;
      if (size % cells !== 0) throw this.mismatch(tensor);
      return size / cells;
    };
    const cellRows = cellSize(this.extent.rows, transposed ? second : first, cell[0]);
    const cellColumns = cellSize(this.extent.columns, transposed ? first : second, cell[1]);
    const layout = { tensor, cellRows, cellColumns, transposed };
    if (isStoredType(dtype)) return { ...layout, type: dtype, bits: STORED_BITS[dtype] };
    if (dtype === "U8" || dtype === "F8_E8M0") return { ...layout, type: "E8M0", bits: 8 };
    throw this.mismatch(tensor);
  }

  /** `g_idx`: the group of each column, as 32-bit integers. */
  groups(tensor: string): FieldLayout {
    return { tensor, type: "U", bits: 32, cellRows: this.extent.rows, transposed: true };
  }

  mismatch(tensor: string): ShaderLMError {
    const { rows, columns } = this.extent;
    const { dtype, shape } = tensorOf(this.#checkpoint, tensor);
    const problem = `fits no quantised layout of ${rows} by ${columns} weights`;
    const message = `Tensor "${tensor}" is ${dtype} [${shape.join(", ")}], which ${problem}.`;
    return new ShaderLMError("invalid-tensor", message);
  }
}
