/** Turns the weights that a program binds into a short list of bounded reads, in file order. */
import type { MatrixPart } from "../../kernels/formats/matrix.ts";
import type { Resource } from "../../kernels/resources.ts";
import type { StoredType, WeightPiece } from "../graph/weight.ts";
import type { Checkpoint, StoredTensor } from "./source.ts";

/** No read is longer, so memory does not grow with the file. */
export const READ_BYTES = 16 * 2 ** 20;
/** A shorter gap between two tensors is cheaper to read than to make a new request for. */
const MAX_GAP_BYTES = 64 * 2 ** 10;

const ELEMENT_BYTES: Record<StoredType, number> = { F32: 4, F16: 2, BF16: 2 };

export type WeightResource = Extract<Resource, { kind: "matrix" | "vector" }>;

/** Consecutive rows in a file, and the buffer that they go to. */
export interface Transfer {
  readonly resource: WeightResource;
  readonly piece: WeightPiece;
  readonly file: string;
  readonly start: number;
  readonly end: number;
}

export interface Read {
  readonly file: string;
  readonly start: number;
  end: number;
  readonly transfers: Transfer[];
}

export function planReads(resources: readonly WeightResource[], checkpoint: Checkpoint): Read[] {
  const transfers = resources.flatMap((resource) => transfersOf(resource, checkpoint));
  transfers.sort((a, b) => a.file.localeCompare(b.file) || a.start - b.start);
  const reads: Read[] = [];
  for (const transfer of transfers) {
    const { file, start, end } = transfer;
    const last = reads.at(-1);
    if (last?.file === file && start - last.end <= MAX_GAP_BYTES && end - last.start <= READ_BYTES) {
      last.end = Math.max(last.end, end);
      last.transfers.push(transfer);
    } else {
      reads.push({ file, start, end, transfers: [transfer] });
    }
  }
  return reads;
}

function transfersOf(resource: WeightResource, checkpoint: Checkpoint): Transfer[] {
  const weight = resource.kind === "matrix" ? resource.part.weight : resource.weight;
  return weight.pieces.flatMap((whole) => {
    // The graph was built from this checkpoint, so the tensor is there.
    const { file, start } = checkpoint.get(whole.tensor) as StoredTensor;
    const rowBytes = weight.columns * ELEMENT_BYTES[whole.type];
    const [first, end] = resource.kind === "matrix" ? rowsWithin(whole, resource.part) : [0, whole.rows];
    const rowsPerRead = Math.max(1, Math.floor(READ_BYTES / rowBytes));
    const transfers: Transfer[] = [];
    for (let row = first; row < end; row += rowsPerRead) {
      const rows = Math.min(rowsPerRead, end - row);
      const piece = { ...whole, rows, targetRow: whole.targetRow + row * whole.targetStep };
      const offset = start + (whole.sourceRow + row) * rowBytes;
      transfers.push({ resource, piece, file, start: offset, end: offset + rows * rowBytes });
    }
    return transfers;
  });
}

/** The range of a piece's rows that land in this part. */
function rowsWithin(
  { expert, rows, targetRow, targetStep }: WeightPiece,
  part: MatrixPart,
): [number, number] {
  if (expert < part.firstExpert || expert >= part.firstExpert + part.experts) return [0, 0];
  const rowAt = (quad: number) => Math.ceil((4 * quad - targetRow) / targetStep);
  return [Math.max(0, rowAt(part.firstQuad)), Math.min(rows, rowAt(part.firstQuad + part.quads))];
}
