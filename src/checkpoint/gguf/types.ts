/** ggml's tensor types: their names and sizes, and the storage of those that can be read. */
import { type BlockCodes, isStoredType, STORED_BITS, type Storage } from "../../graph/storage.ts";

interface GgmlType {
  readonly name: string;
  /** A row is whole blocks, each of this many weights in this many bytes. */
  readonly blockWeights: number;
  readonly blockBytes: number;
}

const TYPES: Record<string, readonly [id: number, blockWeights: number, blockBytes: number]> = {
  F32: [0, 1, 4],
  F16: [1, 1, 2],
  Q4_0: [2, 32, 18],
  Q4_1: [3, 32, 20],
  Q5_0: [6, 32, 22],
  Q5_1: [7, 32, 24],
  Q8_0: [8, 32, 34],
  Q8_1: [9, 32, 36],
  Q2_K: [10, 256, 84],
  Q3_K: [11, 256, 110],
  Q4_K: [12, 256, 144],
  Q5_K: [13, 256, 176],
  Q6_K: [14, 256, 210],
  Q8_K: [15, 256, 292],
  IQ2_XXS: [16, 256, 66],
  IQ2_XS: [17, 256, 74],
  IQ3_XXS: [18, 256, 98],
  IQ1_S: [19, 256, 50],
  IQ4_NL: [20, 32, 18],
  IQ3_S: [21, 256, 110],
  IQ2_S: [22, 256, 82],
  IQ4_XS: [23, 256, 136],
  I8: [24, 1, 1],
  I16: [25, 1, 2],
  I32: [26, 1, 4],
  I64: [27, 1, 8],
  F64: [28, 1, 8],
  IQ1_M: [29, 256, 56],
  BF16: [30, 1, 2],
  Q4_0_4_4: [31, 32, 18],
  Q4_0_4_8: [32, 32, 18],
  Q4_0_8_8: [33, 32, 18],
  TQ1_0: [34, 256, 54],
  TQ2_0: [35, 256, 66],
  MXFP4: [39, 32, 17],
  NVFP4: [40, 64, 36],
  Q1_0: [41, 128, 18],
  Q2_0: [42, 64, 18],
  F8_E4M3: [43, 1, 1],
};

/** By the number that a tensor's header holds. */
export const GGML_TYPES: ReadonlyMap<number, GgmlType> = new Map(
  Object.entries(TYPES).map(([name, [id, blockWeights, blockBytes]]) => [
    id,
    { name, blockWeights, blockBytes },
  ]),
);

/** The block types that kernels/repack/stored-blocks.wgsl reads. */
const BLOCK_CODES: Record<string, Omit<BlockCodes, "id">> = {
  Q4_0: { bits: 4, groupInputs: 32, symmetric: true },
  Q4_1: { bits: 4, groupInputs: 32, symmetric: false },
  Q5_0: { bits: 5, groupInputs: 32, symmetric: true },
  Q5_1: { bits: 5, groupInputs: 32, symmetric: false },
  Q8_0: { bits: 8, groupInputs: 32, symmetric: true },
  Q2_K: { bits: 2, groupInputs: 16, symmetric: false },
  Q3_K: { bits: 3, groupInputs: 16, symmetric: true },
  Q4_K: { bits: 4, groupInputs: 32, symmetric: false },
  Q5_K: { bits: 5, groupInputs: 32, symmetric: false },
  Q6_K: { bits: 6, groupInputs: 16, symmetric: true },
  IQ4_NL: { bits: 8, groupInputs: 32, symmetric: true, table: "iq4" },
  IQ4_XS: { bits: 8, groupInputs: 32, symmetric: true, table: "iq4" },
  MXFP4: { bits: Infinity, groupInputs: 32, symmetric: false, table: "mxfp4" },
};

export const READABLE_TYPES: readonly string[] = Object.keys({ ...STORED_BITS, ...BLOCK_CODES });

/** The storage of a matrix, or of a stack of them, whose type is one of READABLE_TYPES. */
export function ggmlStorage(tensor: string, type: string, rows: number): Storage {
  if (isStoredType(type)) return { rows, values: { tensor, type, bits: STORED_BITS[type] } };
  const [sizes, codes] = [TYPES[type], BLOCK_CODES[type]];
  if (!sizes || !codes) throw new Error(`${tensor} has the unreadable type ${type}.`);
  const [id, cellColumns, blockBytes] = sizes;
  return {
    rows,
    blocks: { id, ...codes },
    values: { tensor, type: "block", bits: 8 * blockBytes, cellColumns },
  };
}
