/**
 * Finds where every tensor of a checkpoint is, from the headers alone. A safetensors file is eight bytes
 * of header length, a JSON header, and the data. @huggingface/hub parses the header; it lets truncated,
 * overlapping and mis-sized tensors pass, so those are checked here, before any weight is downloaded.
 */

import { assertSafeShardFilename, parseSafetensorsMetadata, type TensorInfo } from "@huggingface/hub";
import { ShaderLMError } from "../error.ts";
import { invalidFile, refusePlaceholder } from "./invalid-file.ts";
import type { Checkpoint, Source, StoredTensor } from "./source.ts";
import { isObject, readJson } from "./text-files.ts";

const SINGLE_FILE = "model.safetensors";
const INDEX_FILE = "model.safetensors.index.json";
const LENGTH_BYTES = 8;
/** Most headers fit, so that one read finds both the length and the header. */
const FIRST_READ_BYTES = 128 * 1024;
const MAX_HEADER_BYTES = 25_000_000;
const SHARDS_AT_ONCE = 8;

export async function readCheckpoint(source: Source): Promise<Checkpoint> {
  // As in transformers, a single file wins over an index.
  const single = await readTensors(source, SINGLE_FILE);
  if (single) return single;

  const shardOf = await readIndex(source);
  const files = [...new Set(shardOf.values())];
  const checkpoint = new Map<string, StoredTensor>();
  for (let first = 0; first < files.length; first += SHARDS_AT_ONCE) {
    const batch = files.slice(first, first + SHARDS_AT_ONCE).map(async (file) => {
      const tensors = await readTensors(source, file);
      if (!tensors) throw invalidFile(source, INDEX_FILE, `names the shard ${file}, which is not there`);
      return [...tensors];
    });
    for (const [name, tensor] of (await Promise.all(batch)).flat()) {
      // Where two shards hold one name, the index decides.
      if ((shardOf.get(name) ?? tensor.file) === tensor.file) checkpoint.set(name, tensor);
    }
  }
  for (const [name, file] of shardOf) {
    if (!checkpoint.has(name))
      throw invalidFile(source, INDEX_FILE, `puts ${name} in ${file}, which lacks it`);
  }
  return checkpoint;
}

/** The shard that holds each tensor. */
async function readIndex(source: Source): Promise<Map<string, string>> {
  const index = await readJson(source, INDEX_FILE);
  if (!index) {
    const message = `${source.name} has neither ${SINGLE_FILE} nor ${INDEX_FILE}. Only safetensors weights can be loaded.`;
    throw new ShaderLMError("model-not-found", message);
  }
  if (!isObject(index.weight_map)) throw invalidFile(source, INDEX_FILE, "has no weight_map");
  const shardOf = new Map<string, string>();
  for (const [name, file] of Object.entries(index.weight_map)) {
    if (!isShardName(file)) {
      const problem = `puts ${name} in ${JSON.stringify(file)}, which is no safetensors file inside the folder`;
      throw invalidFile(source, INDEX_FILE, problem);
    }
    shardOf.set(name, file);
  }
  return shardOf;
}

function isShardName(file: unknown): file is string {
  if (typeof file !== "string" || !file.endsWith(".safetensors")) return false;
  try {
    assertSafeShardFilename(file);
    return true;
  } catch {
    return false;
  }
}

/** The checked tensors of one file, or undefined if there is no such file. */
async function readTensors(source: Source, file: string): Promise<Checkpoint | undefined> {
  const fileBytes = await source.sizeOf(file);
  if (fileBytes === undefined) return undefined;
  const head = await readHead(source, file, fileBytes);
  const entries = await parseHeader(head, file).catch((cause: Error) => {
    const detail = cause.message.replace(`Failed to parse file ${file}: `, "").replace(/\.$/, "");
    throw invalidFile(source, file, `has a malformed header: ${detail}`, cause);
  });
  const tensors = entries.map(([name, { dtype, shape, data_offsets: offsets }]): [string, StoredTensor] => [
    name,
    { file, dtype, shape, start: head.length + offsets[0], end: head.length + offsets[1] },
  ]);
  const problem = findProblem(tensors, fileBytes);
  if (problem) throw invalidFile(source, file, problem);
  return new Map(tensors);
}

/** All that comes before the data. */
async function readHead(source: Source, file: string, fileBytes: number): Promise<Uint8Array<ArrayBuffer>> {
  if (fileBytes < LENGTH_BYTES)
    throw invalidFile(source, file, `is cut short: it has only ${fileBytes} bytes`);
  const first = await source.readRange(file, 0, Math.min(fileBytes, FIRST_READ_BYTES));
  refusePlaceholder(source, file, first);
  const headerBytes = Number(new DataView(first.buffer, first.byteOffset).getBigUint64(0, true));
  if (headerBytes > MAX_HEADER_BYTES) {
    throw invalidFile(
      source,
      file,
      `is no safetensors file, or its header is over ${MAX_HEADER_BYTES} bytes`,
    );
  }
  const dataStart = LENGTH_BYTES + headerBytes;
  if (dataStart > fileBytes) throw invalidFile(source, file, "is cut short: it ends inside its header");
  return dataStart <= first.length ? first.subarray(0, dataStart) : source.readRange(file, 0, dataStart);
}

/** The parser talks only to a Hub, so it is given a `fetch` that plays one from the bytes already read. */
async function parseHeader(head: Uint8Array<ArrayBuffer>, file: string): Promise<[string, TensorInfo][]> {
  const fetchFromHead: typeof fetch = async (_url, request) => {
    const range = new Headers(request?.headers).get("Range")?.match(/(\d+)-(\d+)/);
    const body = range ? head.subarray(Number(range[1]), Number(range[2]) + 1) : head;
    // An endless size turns off the parser's own bound, which forgets the header's length.
    const headers = { "Content-Range": `bytes */${Number.MAX_SAFE_INTEGER}`, ETag: '"head"' };
    return new Response(body, { status: 206, headers });
  };
  const parsed = await parseSafetensorsMetadata({ repo: "any/model", path: file, fetch: fetchFromHead });
  if (parsed.sharded || !isObject(parsed.header)) throw new Error("it is not a JSON object");
  const { __metadata__, ...tensors } = parsed.header;
  return Object.entries(tensors);
}

function findProblem(tensors: [string, StoredTensor][], fileBytes: number): string | undefined {
  let previous = { name: "", end: 0 };
  for (const [name, { dtype, shape, start, end }] of tensors.toSorted(([, a], [, b]) => a.start - b.start)) {
    if (typeof dtype !== "string") return `gives ${name} no dtype`;
    if (end > fileBytes) return `is cut short: it has ${fileBytes} bytes, but ${name} ends at byte ${end}`;
    // A dtype of the future is no reason to refuse a file, since the model may not use that tensor.
    const bits = elementBits(dtype);
    const neededBytes = bits && Math.ceil(shape.reduce((product, size) => product * size, bits) / 8);
    if (neededBytes !== undefined && neededBytes !== end - start) {
      return `gives ${name} ${end - start} bytes, but ${dtype} [${shape.join(", ")}] takes ${neededBytes}`;
    }
    if (start === end) continue;
    if (start < previous.end) return `has tensors that overlap: ${previous.name} and ${name}`;
    previous = { name, end };
  }
  return undefined;
}

/** The format's dtypes carry their width in their names: BF16, I64, F8_E4M3. */
function elementBits(dtype: string): number | undefined {
  const digits = dtype === "BOOL" ? "8" : /^(?:BF|[FIUC])(\d+)(?:_|$)/.exec(dtype)?.[1];
  return digits === undefined ? undefined : Number(digits);
}
