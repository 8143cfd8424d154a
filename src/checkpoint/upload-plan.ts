/** Turns the weights that a program binds into a short list of bounded reads, in file order. */
import { STRIP_INPUTS } from "../../kernels/formats/format.ts";
import type { MatrixPart } from "../../kernels/formats/matrix.ts";
import { layoutsOf, REPACK_ROWS, type Segment, searches, type Tile } from "../../kernels/repack/repack.ts";
import type { Resource } from "../../kernels/resources.ts";
import { type FieldLayout, measureLayout, type Storage } from "../graph/storage.ts";
import { partBetween, partOf, piecesOf, type Weight, type WeightPiece } from "../graph/weight.ts";
import { type FileRange, lengthOf } from "../sources/ranges.ts";
import type { Checkpoint, StoredTensor } from "./types.ts";

/** The longest read, so that memory does not grow with the file. */
export const READ_BYTES = 16 * 2 ** 20;
/** Reading through a gap of up to this size between two tensors is cheaper than a new request. */
const MAX_GAP_BYTES = 64 * 2 ** 10;

/** A cell height with which every row of a matrix shares one line of gains. */
const ALL_ROWS = 2 ** 31;

export type WeightResource = Extract<Resource, { kind: "matrix" | "vector" }>;

/** A segment, and where its bytes are in the checkpoint. */
type FileSegment = Segment & FileRange;

/** A tile of a stored matrix, the buffer that it goes to, and the segment of each tensor that it needs. */
export interface Transfer extends Tile {
  readonly resource: WeightResource;
  readonly segments: readonly FileSegment[];
}

/**
 * Transfers, and the file ranges that cover their segments, except the gains. Unquantised weights take one range.
 * A read with no transfers holds an adapter's factors, and comes first.
 */
export interface Read {
  readonly ranges: FileRange[];
  readonly transfers: Transfer[];
}

/** The segment of the norm's gain, which the 4-bit search weights by. It is read apart, since many tiles share it. */
export const gainOf = ({ storage, segments }: Transfer): FileRange | undefined =>
  storage.gains && segments[layoutsOf(storage).indexOf(storage.gains)];

export function planReads(
  resources: readonly Resource[],
  checkpoint: Checkpoint,
  readBytes = READ_BYTES,
): Read[] {
  const valuesOf = ({ segments }: Transfer) => segments[0] as FileRange;
  const transfers = resources
    .filter((resource) => resource.kind === "matrix" || resource.kind === "vector")
    .flatMap((resource) => transfersOf(resource, checkpoint, readBytes))
    .sort((a, b) => compareRanges(valuesOf(a), valuesOf(b)));
  const reads: Read[] = [];
  for (const transfer of transfers) {
    const last = reads.at(-1);
    const segments = transfer.segments.filter((segment) => segment !== gainOf(transfer));
    const ranges = mergeRanges([...(last?.ranges ?? []), ...segments]);
    if (last?.ranges.some((range) => reaches(range, valuesOf(transfer))) && lengthOf(ranges) <= readBytes) {
      last.ranges.splice(0, Infinity, ...ranges);
      last.transfers.push(transfer);
    } else {
      reads.push({ ranges: mergeRanges(segments), transfers: [transfer] });
    }
  }
  const factors = transfers.flatMap(({ storage: { lora } }) =>
    lora ? [lora.down, lora.up].map(({ tensor }) => checkpoint.get(tensor) as StoredTensor) : [],
  );
  return factors.length > 0 ? [{ ranges: mergeRanges(factors), transfers: [] }, ...reads] : reads;
}

export const compareRanges = (a: FileRange, b: FileRange): number =>
  a.file === b.file ? a.start - b.start : a.file.localeCompare(b.file);

const reaches = (range: FileRange, next: FileRange) =>
  range.file === next.file && range.start <= next.start && next.start - range.end <= MAX_GAP_BYTES;

function mergeRanges(ranges: readonly FileRange[]): FileRange[] {
  const merged: { file: string; start: number; end: number }[] = [];
  for (const range of ranges.toSorted(compareRanges)) {
    const last = merged.at(-1);
    if (last && reaches(last, range)) last.end = Math.max(last.end, range.end);
    else merged.push({ file: range.file, start: range.start, end: range.end });
  }
  return merged;
}

function transfersOf(resource: WeightResource, checkpoint: Checkpoint, readBytes: number): Transfer[] {
  const weight = resource.kind === "matrix" ? resource.part.weight : resource.weight;
  return piecesOf(weight).flatMap((whole) => {
    const piece = resource.kind === "matrix" ? within(whole, resource.part) : whole;
    if (!piece.storage || piece.rows <= 0) return [];
    const searched = resource.kind === "matrix" && searches(resource.part, piece.storage);
    const storage = searched ? withGains(piece.storage, weight) : piece.storage;
    return tilesOf(piece, storage, weight, readBytes).map((tile) => {
      const segments = layoutsOf(storage).map((layout) => segmentOf(layout, tile, weight, checkpoint));
      return { ...tile, resource, segments };
    });
  });
}

/** Attaches the norm's gain for search.wgsl to each tile, so that no matrix waits for a vector's upload. */
function withGains(storage: Storage, { hints }: Weight): Storage {
  const [gain, ...others] = hints?.gain ? piecesOf(hints.gain) : [];
  if (!gain?.storage || gain.rows !== gain.storage.rows || others.length > 0) return storage;
  return { ...storage, gains: { ...gain.storage.values, cellRows: ALL_ROWS }, gainAddend: gain.addend };
}

/** The rows of a piece that land in this part. */
function within(piece: WeightPiece, part: MatrixPart): WeightPiece {
  const { expert } = piece;
  if (expert < part.firstExpert || expert >= part.firstExpert + part.experts) return partOf(piece, 0, 0);
  return partBetween(piece, 4 * part.firstQuad, 4 * (part.firstQuad + part.quads));
}

/** Cuts a piece into tiles of whole lines of its file: rows, or columns if it is transposed. */
function tilesOf(piece: WeightPiece, storage: Storage, { columns }: Weight, readBytes: number): Tile[] {
  const { transposed, bits, cellColumns = 1 } = storage.values;
  // Scales, zero points and the rest never take more bytes than the values do.
  const tileBits = (8 * readBytes) / (layoutsOf(storage).length > 1 ? 2 : 1);
  const fitting = (lineFields: number) =>
    Math.max(1, Math.floor((tileBits * cellColumns) / (bits * lineFields)));
  const [length, step] = transposed
    ? [columns, STRIP_INPUTS * fitting(STRIP_INPUTS * storage.rows)]
    : [piece.rows, inWholeBands(fitting(piece.sourceStep * columns))];
  return Array.from({ length: Math.ceil(length / step) }, (_, index) => {
    const [first, count] = [index * step, Math.min(step, length - index * step)];
    return transposed
      ? { storage, piece, firstColumn: first, columns: count }
      : { storage, piece: partOf(piece, first, count), firstColumn: 0, columns };
  });
}

const inWholeBands = (rows: number) => rows - (rows % REPACK_ROWS) || rows;

/** The lines of one tensor that a tile needs. */
function segmentOf(layout: FieldLayout, tile: Tile, weight: Weight, checkpoint: Checkpoint): FileSegment {
  const { storage, piece } = tile;
  const { bits, cellRows = 1, cellColumns = 1 } = layout;
  const firstRow = piece.sourceRow % storage.rows;
  const scattered = storage.groups && (layout === storage.scales || layout === storage.zeros);
  const [firstColumn, columns] = scattered ? [0, weight.columns] : [tile.firstColumn, tile.columns];
  const [first, last, cell] = layout.transposed
    ? [firstColumn, firstColumn + columns - 1, cellColumns]
    : [firstRow, firstRow + (piece.rows - 1) * piece.sourceStep, cellRows];
  const linesPerCell = layout.acrossLines ? bits / 32 : 1;
  const firstLine = Math.floor(Math.floor(first / cell) * linesPerCell);
  const endLine = Math.ceil((Math.floor(last / cell) + 1) * linesPerCell);

  // The graph was built from this checkpoint, so the tensor is there.
  const { file, start } = checkpoint.get(layout.tensor) as StoredTensor;
  const { lines, lineBytes } = measureLayout(layout, storage.rows, storage.columns ?? weight.columns);
  const matrix = layout === storage.gains ? 0 : Math.floor(piece.sourceRow / storage.rows);
  const byteAt = (line: number) => start + (matrix * lines + line) * lineBytes;
  return { file, start: byteAt(firstLine), end: byteAt(endLine), firstLine, lineBytes };
}
