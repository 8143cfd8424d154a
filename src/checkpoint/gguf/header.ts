/**
 * Reads and checks the header of one GGUF file: a magic number, a version, the metadata, and each tensor's name, shape,
 * type and offset. A cut download and overlapping tensors are found before any weight is fetched.
 */
import { ShaderLMError } from "../../error.ts";
import type { Json } from "../../fields.ts";
import { refusePlaceholder } from "../../sources/invalid-file.ts";
import type { Source } from "../../sources/source.ts";
import { findBoundsProblem } from "../tensor-bounds.ts";
import type { StoredTensor } from "../types.ts";
import { HeaderCursor } from "./header-cursor.ts";
import { GGML_TYPES } from "./types.ts";

export interface Header {
  /** By GGUF's dotted keys, as numbers, strings, booleans and arrays. */
  readonly metadata: Json;
  /** Shapes are in PyTorch's order. A type that is not known is named as "number 57", and its tensor gets no bytes. */
  readonly tensors: Map<string, StoredTensor>;
}

export const MAX_KEYS = 2 ** 14;
export const MAX_TENSORS = 2 ** 16;
/** llama.cpp limits a tensor's name to 64 bytes, and its own keys are no longer than that. */
const MAX_NAME_BYTES = 1024;
const MAX_DIMENSIONS = 4;
const MAX_DIMENSION = 2 ** 32;
const DEFAULT_ALIGNMENT = 32;
/** Enough to recognise a Git LFS pointer or a web page. */
const OPENING_BYTES = 200;

/** The formats before GGUF, whose magic numbers read backwards on disk. */
const OLDER_FORMATS = new Map([
  ["lmgg", "GGML"],
  ["fmgg", "GGMF"],
  ["tjgg", "GGJT"],
  ["algg", "GGLA"],
]);

export async function readHeader(source: Source, path: string): Promise<Header> {
  const fileBytes = await source.sizeOf(path);
  if (fileBytes === undefined) throw new ShaderLMError("model-not-found", `${source.name} has no ${path}.`);
  const cursor = new HeaderCursor(source, path, fileBytes);
  refusePlaceholder(source, path, await cursor.peek(Math.min(fileBytes, OPENING_BYTES)));
  await checkFormat(cursor);

  const [tensorCount, keyCount] = [await cursor.uint64(), await cursor.uint64()];
  if (tensorCount > MAX_TENSORS) throw cursor.malformed(`it has over ${MAX_TENSORS} tensors`);
  if (keyCount > MAX_KEYS) throw cursor.malformed(`it has over ${MAX_KEYS} keys`);
  const metadata = Object.fromEntries(await readNamed(cursor, keyCount, (key) => cursor.value(key)));
  const entries = await readNamed(cursor, tensorCount, (name) => readTensorEntry(cursor, name));

  const alignment = metadata["general.alignment"] ?? DEFAULT_ALIGNMENT;
  if (!isPowerOfTwo(alignment)) throw cursor.malformed("general.alignment is not a power of two");
  const dataStart = Math.ceil(cursor.position / alignment) * alignment;
  const tensors = new Map<string, StoredTensor>();
  for (const [name, { dtype, shape, offset, bytes }] of entries) {
    if (offset % alignment !== 0) throw cursor.malformed(`${name} is not aligned to ${alignment} bytes`);
    const start = dataStart + offset;
    tensors.set(name, { file: path, dtype, shape, start, end: start + bytes });
  }
  const problem = findBoundsProblem(tensors, fileBytes);
  if (problem) throw cursor.invalid(problem);
  return { metadata, tensors };
}

async function checkFormat(cursor: HeaderCursor): Promise<void> {
  const magic = String.fromCharCode(...(await cursor.peek(4)));
  const remedy = "use a newer file, or convert the model again";
  const older = OLDER_FORMATS.get(magic);
  if (older) throw cursor.invalid(`is in the ${older} format, which GGUF has replaced: ${remedy}`);
  if (magic !== "GGUF") throw cursor.invalid("is no GGUF file: it does not begin with GGUF");
  cursor.position += magic.length;

  const version = await cursor.uint32();
  if (version === 2 || version === 3) return;
  if (version === 1) throw cursor.invalid(`is of GGUF version 1, which is obsolete: ${remedy}`);
  // Only the version tells the byte order.
  if (version > 0 && version % 2 ** 24 === 0)
    throw cursor.invalid("is a big-endian GGUF file: use the usual, little-endian one");
  throw cursor.invalid(`is of GGUF version ${version}, but only versions 2 and 3 can be read`);
}

/** Reads `count` names, each with what follows it. */
async function readNamed<Value>(cursor: HeaderCursor, count: number, read: (name: string) => Promise<Value>) {
  const values = new Map<string, Value>();
  while (values.size < count) {
    const name = await cursor.name(MAX_NAME_BYTES);
    if (values.has(name)) throw cursor.malformed(`it has ${JSON.stringify(name)} twice`);
    values.set(name, await read(name));
  }
  return values;
}

async function readTensorEntry(cursor: HeaderCursor, name: string) {
  const dimensions = await cursor.uint32();
  if (dimensions > MAX_DIMENSIONS) throw cursor.malformed(`${name} has ${dimensions} dimensions`);
  // ggml lists the innermost dimension first.
  const shape: number[] = [];
  while (shape.length < dimensions) shape.unshift(await cursor.uint64());
  const tooLarge = shape.find((size) => size > MAX_DIMENSION);
  if (tooLarge) throw cursor.malformed(`${name} has an invalid dimension (${tooLarge})`);
  const [typeId, offset] = [await cursor.uint32(), await cursor.uint64()];

  const type = GGML_TYPES.get(typeId);
  if (!type) return { dtype: `number ${typeId}`, shape, offset, bytes: 0 };
  const { name: dtype, blockWeights, blockBytes } = type;
  const columns = shape.at(-1) ?? 1;
  if (columns % blockWeights !== 0)
    throw cursor.malformed(`${name} has rows of ${columns}, but ${dtype} has blocks of ${blockWeights}`);
  const weights = shape.reduce((product, size) => product * size, 1);
  return { dtype, shape, offset, bytes: (weights / blockWeights) * blockBytes };
}

function isPowerOfTwo(value: unknown): value is number {
  return typeof value === "number" && value >= 1 && Number.isInteger(Math.log2(value));
}
