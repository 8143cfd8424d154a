/**
 * Reads GGUF's typed values one after another. A header does not state its length, so the cursor fetches more of the
 * file whenever it runs out. Every count is checked against the file's size and the limits before anything is allocated.
 */
import type { ShaderLMError } from "../../error.ts";
import { invalidFile } from "../../sources/invalid-file.ts";
import type { Source } from "../../sources/source.ts";

/** Gemma 4's header, among the largest, has 16 MB and 1.3 million values. */
export const MAX_HEADER_BYTES = 64 * 2 ** 20;
export const MAX_VALUES = 2 ** 22;
const MAX_ARRAY_DEPTH = 4;

/** Each read doubles the length that is known to be needed, but reads ahead only within these bounds. */
const MIN_READ_AHEAD_BYTES = 2 ** 17;
export const MAX_READ_AHEAD_BYTES = 2 ** 22;

const [STRING, ARRAY] = [8, 9];
const LENGTH_BYTES = 8;

type Scalar = readonly [bytes: number, read: (view: DataView, at: number) => number | boolean];

/** By the number of their type. */
const SCALARS: Record<number, Scalar | undefined> = {
  0: [1, (view, at) => view.getUint8(at)],
  1: [1, (view, at) => view.getInt8(at)],
  2: [2, (view, at) => view.getUint16(at, true)],
  3: [2, (view, at) => view.getInt16(at, true)],
  4: [4, (view, at) => view.getUint32(at, true)],
  5: [4, (view, at) => view.getInt32(at, true)],
  6: [4, (view, at) => view.getFloat32(at, true)],
  7: [1, (view, at) => view.getUint8(at) !== 0],
  10: [8, uint64At],
  11: [8, (view, at) => Number(view.getBigInt64(at, true))],
  12: [8, (view, at) => view.getFloat64(at, true)],
};

/** Rounds above 2^53, far beyond any limit. */
function uint64At(view: DataView, at: number): number {
  return view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;
}

export class HeaderCursor {
  /** The next byte to read, from the beginning of the file. */
  position = 0;
  readonly #source: Source;
  readonly #path: string;
  readonly #fileBytes: number;
  // Vocabularies have tokens that begin with U+FEFF, which a decoder drops by default.
  readonly #utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
  #bytes = new Uint8Array();
  #view = new DataView(this.#bytes.buffer);
  #valueCount = 0;

  constructor(source: Source, path: string, fileBytes: number) {
    this.#source = source;
    this.#path = path;
    this.#fileBytes = fileBytes;
  }

  /** `problem` continues a sentence whose subject is the file. */
  invalid(problem: string): ShaderLMError {
    return invalidFile(this.#source, this.#path, problem);
  }

  malformed(problem: string): ShaderLMError {
    return this.invalid(`has a malformed header: ${problem}`);
  }

  /** The next `length` bytes, without moving on. */
  async peek(length: number): Promise<Uint8Array> {
    await this.#need(length);
    return this.#bytes.subarray(this.position, this.position + length);
  }

  async uint32(): Promise<number> {
    await this.#need(4);
    return this.#view.getUint32(this.#advance(4), true);
  }

  async uint64(): Promise<number> {
    await this.#need(8);
    return uint64At(this.#view, this.#advance(8));
  }

  /** The name of a key or a tensor. */
  async name(maxBytes: number): Promise<string> {
    const length = await this.uint64();
    if (length > maxBytes) throw this.malformed(`it has a name of ${length} bytes`);
    await this.#need(length);
    return this.#text(length);
  }

  /** A type and a value of it. `key` is for messages. */
  async value(key: string): Promise<unknown> {
    return (await this.#values(key, await this.uint32(), 1, 0))[0];
  }

  async #values(key: string, type: number, count: number, depth: number): Promise<unknown[]> {
    this.#valueCount += count;
    if (this.#valueCount > MAX_VALUES) throw this.malformed(`with ${key}, it has over ${MAX_VALUES} values`);
    if (type === STRING) return this.#strings(count);
    const values: unknown[] = [];
    if (type === ARRAY) {
      if (depth === MAX_ARRAY_DEPTH) throw this.malformed(`${key} nests over ${MAX_ARRAY_DEPTH} arrays`);
      // An inner array costs as much time and memory as many values do.
      if (depth > 0) this.#valueCount += 63 * count;
      while (values.length < count)
        values.push(await this.#values(key, await this.uint32(), await this.uint64(), depth + 1));
      return values;
    }
    const [bytes, read] = SCALARS[type] ?? [];
    if (!bytes || !read) throw this.malformed(`${key} has the unknown type ${type}`);
    await this.#need(count * bytes);
    while (values.length < count) values.push(read(this.#view, this.#advance(bytes)));
    return values;
  }

  /** Awaits only where the bytes run out: a promise for each token would cost more than decoding it. */
  async #strings(count: number): Promise<string[]> {
    const strings: string[] = [];
    for (let left = count; left > 0; left--) {
      if (!this.#has(LENGTH_BYTES)) await this.#need(left * LENGTH_BYTES);
      const length = uint64At(this.#view, this.#advance(LENGTH_BYTES));
      if (!this.#has(length)) await this.#need(length + (left - 1) * LENGTH_BYTES);
      strings.push(this.#text(length));
    }
    return strings;
  }

  /** llama.cpp does not check its strings, so invalid UTF-8 becomes U+FFFD and is no reason to refuse a file. */
  #text(length: number): string {
    return this.#utf8.decode(this.#bytes.subarray(this.#advance(length), this.position));
  }

  /** Returns the position before. */
  #advance(length: number): number {
    this.position += length;
    return this.position - length;
  }

  #has(length: number): boolean {
    return this.position + length <= this.#bytes.length;
  }

  async #need(length: number): Promise<void> {
    if (this.#has(length)) return;
    const needed = this.position + length;
    if (needed > MAX_HEADER_BYTES) throw this.malformed(`it would take over ${MAX_HEADER_BYTES} bytes`);
    if (needed > this.#fileBytes) throw this.invalid("is cut short: it ends inside its header");
    const ahead = Math.min(Math.max(needed, MIN_READ_AHEAD_BYTES), MAX_READ_AHEAD_BYTES);
    const bytes = new Uint8Array(Math.min(needed + ahead, this.#fileBytes));
    bytes.set(this.#bytes);
    bytes.set(await this.#source.readRange(this.#path, this.#bytes.length, bytes.length), this.#bytes.length);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}
