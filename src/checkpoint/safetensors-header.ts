/**
 * Reads and checks the header of one safetensors file, which is eight bytes of header length, a JSON
 * header, and the data. Truncated, overlapping and mis-sized tensors are found before any is downloaded.
 */

import { anObject, integerFrom, type Json } from "../fields.ts";
import { invalidFile, refusePlaceholder } from "../sources/invalid-file.ts";
import {
  dataStartOf,
  FIRST_READ_BYTES,
  LENGTH_BYTES,
  MAX_HEADER_BYTES,
} from "../sources/safetensors-layout.ts";
import type { Bytes, Source } from "../sources/source.ts";
import { findBoundsProblem } from "./tensor-bounds.ts";
import type { Checkpoint, StoredTensor } from "./types.ts";

export const SINGLE_FILE = "model.safetensors";
export const INDEX_FILE = "model.safetensors.index.json";
const MAX_TENSORS = 200_000;
const MAX_DIMENSIONS = 8;
const MAX_DIMENSION = 2 ** 32;
const aCount = integerFrom(0);

/** The checked tensors of one file, or undefined if there is no such file. */
export async function readTensors(source: Source, file: string): Promise<Checkpoint | undefined> {
  const fileBytes = await source.sizeOf(file);
  if (fileBytes === undefined) return undefined;
  const head = await readHead(source, file, fileBytes);
  let tensors: Checkpoint;
  try {
    tensors = new Map(parseHeader(head, file));
  } catch (cause) {
    throw invalidFile(source, file, `has a malformed header: ${(cause as Error).message}`, cause);
  }
  const problem = findBoundsProblem(tensors, fileBytes) ?? findSizeProblem(tensors);
  if (problem) throw invalidFile(source, file, problem);
  return tensors;
}

/** Reads the header's length and the header. */
async function readHead(source: Source, file: string, fileBytes: number): Promise<Bytes> {
  if (fileBytes < LENGTH_BYTES)
    throw invalidFile(source, file, `is cut short: it has only ${fileBytes} bytes`);
  const first = await source.readRange(file, 0, Math.min(fileBytes, FIRST_READ_BYTES));
  refusePlaceholder(source, file, first);
  const dataStart = dataStartOf(first);
  if (dataStart > MAX_HEADER_BYTES) {
    const problem = `is no safetensors file, or its header is over ${MAX_HEADER_BYTES} bytes`;
    throw invalidFile(source, file, problem);
  }
  if (dataStart > fileBytes) throw invalidFile(source, file, "is cut short: it ends inside its header");
  return dataStart <= first.length ? first.subarray(0, dataStart) : source.readRange(file, 0, dataStart);
}

function parseHeader(head: Bytes, file: string): [string, StoredTensor][] {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder().decode(head.subarray(LENGTH_BYTES)));
  } catch {
    throw new Error("it is not valid JSON");
  }
  if (!anObject.accepts(header)) throw new Error("it is not a JSON object");
  const { __metadata__, ...tensors } = header;
  return Object.entries(tensors).map(([name, entry]) => {
    const { dtype, shape, data_offsets: offsets }: Json = anObject.accepts(entry) ? entry : {};
    if (typeof dtype !== "string") throw new Error(`it gives ${name} no dtype`);
    if (!Array.isArray(shape) || shape.length > MAX_DIMENSIONS) {
      throw new Error(`it gives ${name} no shape of at most ${MAX_DIMENSIONS} dimensions`);
    }
    for (const size of shape) {
      if (!aCount.accepts(size) || size > MAX_DIMENSION)
        throw new Error(`${name} has an invalid dimension (${size})`);
    }
    const [start, end] = Array.isArray(offsets) && offsets.length === 2 ? offsets : [];
    if (!aCount.accepts(start) || !aCount.accepts(end) || end < start)
      throw new Error(`${name} has invalid data_offsets`);
    return [name, { file, dtype, shape, start: head.length + start, end: head.length + end }];
  });
}

function findSizeProblem(tensors: Checkpoint): string | undefined {
  for (const [name, { dtype, shape, start, end }] of tensors) {
    // An unknown dtype is no reason to refuse a file, since the model may not use that tensor.
    const bits = elementBits(dtype);
    const neededBytes = bits && Math.ceil(shape.reduce((product, size) => product * size, bits) / 8);
    if (neededBytes !== undefined && neededBytes !== end - start) {
      return `gives ${name} ${end - start} bytes, but ${dtype} [${shape.join(", ")}] takes ${neededBytes}`;
    }
  }
  return undefined;
}

/** The format's dtypes carry their width in their names: BF16, I64, F8_E4M3. */
function elementBits(dtype: string): number | undefined {
  const digits = dtype === "BOOL" ? "8" : /^(?:BF|[FIUC])(\d+)(?:_|$)/.exec(dtype)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

/** Returns `tensors`, unless they are too many. */
export function withinLimit<Tensors extends { size: number }>(
  source: Source,
  file: string,
  tensors: Tensors,
) {
  if (tensors.size > MAX_TENSORS) throw invalidFile(source, file, `has over ${MAX_TENSORS} tensors`);
  return tensors;
}
