/** Reads a response's or a file's stream in pieces of any size, through one small buffer. */
import type { Bytes } from "./source.ts";

const CHUNK_BYTES = 512 * 1024;

/** Keeps readers alive: Chromium may garbage-collect a Blob's stream during a BYOB read, which then never ends. */
const busyReaders = new Set<ReadableStreamBYOBReader>();

export class Body {
  readonly #next: () => Promise<Bytes | undefined>;
  readonly #onChunk: (() => void) | undefined;
  #unread: Bytes = new Uint8Array();

  constructor(stream: ReadableStream<Bytes> | null, onChunk?: () => void) {
    this.#next = chunksOf(stream ?? new Blob([]).stream());
    this.#onChunk = onChunk;
  }

  /** The next bytes, at most `limit` of them and valid until the next call, or undefined at the end. */
  async take(limit: number): Promise<Bytes | undefined> {
    if (this.#unread.length === 0) {
      const chunk = await this.#next();
      if (!chunk) return undefined;
      this.#unread = chunk;
      this.#onChunk?.();
    }
    const taken = this.#unread.subarray(0, limit);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  /** Fills `target`, or as much of it as the stream lasts for. `onBytes` is called for each part. */
  async fill(target: Bytes, onBytes?: (count: number) => void): Promise<number> {
    let filled = 0;
    while (filled < target.length) {
      const bytes = await this.take(target.length - filled);
      if (!bytes) break;
      target.set(bytes, filled);
      filled += bytes.length;
      onBytes?.(bytes.length);
    }
    return filled;
  }

  /** All that is left, or undefined if that is more than `limit` bytes. */
  async rest(limit: number): Promise<Bytes | undefined> {
    const parts: Bytes[] = [];
    let length = 0;
    for (let bytes = await this.take(Infinity); bytes; bytes = await this.take(Infinity)) {
      length += bytes.length;
      if (length > limit) return undefined;
      parts.push(bytes.slice());
    }
    const whole = new Uint8Array(length);
    for (const part of parts.reverse()) {
      length -= part.length;
      whole.set(part, length);
    }
    return whole;
  }
}

/** A BYOB reader reuses one buffer, and so makes no garbage. Safari's responses do not support one. */
function chunksOf(stream: ReadableStream<Bytes>): () => Promise<Bytes | undefined> {
  try {
    const reader = stream.getReader({ mode: "byob" });
    let buffer = new ArrayBuffer(CHUNK_BYTES);
    return async () => {
      busyReaders.add(reader);
      const { done, value } = await reader
        .read(new Uint8Array(buffer))
        .finally(() => busyReaders.delete(reader));
      if (value) buffer = value.buffer;
      return done ? undefined : value;
    };
  } catch {
    const reader = stream.getReader();
    return async () => (await reader.read()).value;
  }
}
