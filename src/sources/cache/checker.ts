/**
 * Computes the SHA-256 of files while they download. The checker reads them back from the store, so it
 * verifies what later loads will get, needs only one buffer, and lets pieces arrive in any order.
 */
import { hexadecimal, type StreamingHash } from "../sha256.ts";
import type { Bytes } from "../source.ts";
import { type CachedFile, PIECE_BYTES } from "./cached-file.ts";
import type { ModelFolder } from "./model-folder.ts";
import { covers } from "./ranges.ts";

interface Check {
  readonly size: number;
  position: number;
  hash?: StreamingHash;
}

export class Checker {
  readonly #folder: ModelFolder;
  readonly #signal: AbortSignal | undefined;
  readonly #checks = new Map<CachedFile, Check>();
  #buffer: Bytes | undefined;
  #work: Promise<void> = Promise.resolve();

  constructor(folder: ModelFolder, signal: AbortSignal | undefined) {
    this.#folder = folder;
    this.#signal = signal;
  }

  /** Continues to hash a file, as far as it is in the store. */
  follow(file: CachedFile, size: number): void {
    const check = this.#checks.get(file) ?? { size, position: 0 };
    this.#checks.set(file, check);
    this.#work = this.#work.then(() => this.#advance(file, check)).catch((cause) => this.#folder.fail(cause));
  }

  /** The hash of each followed file that is fully stored. A file of which a model needs only a part has none. */
  async finish(): Promise<Map<CachedFile, string>> {
    for (const [file, { size }] of this.#checks) {
      if (covers(file.ranges, [{ start: 0, end: size }])) this.follow(file, size);
      else this.#checks.delete(file);
    }
    await this.#work;
    this.#buffer = undefined;
    const hashes = new Map<CachedFile, string>();
    for (const [file, { size, position, hash }] of this.#checks) {
      if (hash && position === size) hashes.set(file, hexadecimal(hash.digest()));
    }
    return hashes;
  }

  async #advance(file: CachedFile, check: Check): Promise<void> {
    const isWanted = () => this.#checks.has(file) && this.#folder.isWritable && !this.#signal?.aborted;
    while (check.position < check.size && isWanted()) {
      this.#buffer ??= new Uint8Array(PIECE_BYTES);
      const bytes = this.#buffer.subarray(0, check.size - check.position);
      if (!(await file.readStored(check.position, bytes))) return;
      check.hash ??= await this.#folder.store.createSha256();
      check.hash.update(bytes);
      check.position += bytes.length;
    }
  }
}
