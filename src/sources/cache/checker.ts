/**
 * Computes the SHA-256 of files while they download. The checker reads them back from the store, so it
 * verifies what later loads will get, needs only one buffer, and lets pieces arrive in any order.
 */
import type { Range } from "../ranges.ts";
import { type CreateSha256, hexadecimal, type StreamingHash } from "../sha256.ts";
import type { Bytes } from "../source.ts";
import { type CachedFile, PIECE_BYTES } from "./cached-file.ts";

/** A tied head that is not downloaded, since it seems to be a copy of the embedding, which is hashed in its place. */
export interface Copy extends Range {
  readonly original: { readonly file: CachedFile; readonly start: number };
}

export interface HashedFile {
  readonly file: CachedFile;
  readonly size: number;
  readonly copies: readonly Copy[];
}

export class Checker {
  readonly #createSha256: CreateSha256;
  readonly #signal: AbortSignal | undefined;
  readonly #checks = new Map<HashedFile, { position: number; hash?: StreamingHash }>();
  #buffer: Bytes | undefined;
  #work: Promise<void> = Promise.resolve();

  constructor(createSha256: CreateSha256, signal: AbortSignal | undefined) {
    this.#createSha256 = createSha256;
    this.#signal = signal;
  }

  /** Adds `subject`, if it is given, to the files being hashed, and hashes what has been stored since the last call. */
  follow(subject?: HashedFile): void {
    if (subject && !this.#checks.has(subject)) this.#checks.set(subject, { position: 0 });
    this.#work = this.#work.then(() => this.#advance());
    // A failure surfaces in `finish`.
    this.#work.catch(() => {});
  }

  /** The hashes of these files, which must be whole. A piece that turns out to be damaged is downloaded again. */
  async finish(subjects: readonly HashedFile[]): Promise<Map<HashedFile, string>> {
    for (const subject of this.#checks.keys()) if (!subjects.includes(subject)) this.#checks.delete(subject);
    for (const subject of subjects) this.follow(subject);
    const hashes = new Map<HashedFile, string>();
    this.#work = this.#work.then(async () => {
      await this.#advance({ mayDownload: true });
      for (const [subject, { hash }] of this.#checks)
        if (hash) hashes.set(subject, hexadecimal(hash.digest()));
      this.#checks.clear();
      this.#buffer = undefined;
    });
    await this.#work;
    return hashes;
  }

  async #advance({ mayDownload = false } = {}): Promise<void> {
    for (const [subject, check] of this.#checks) {
      while (check.position < subject.size && this.#checks.has(subject) && !this.#signal?.aborted) {
        const { file, start, end } = nextPart(subject, check.position);
        this.#buffer ??= new Uint8Array(PIECE_BYTES);
        const bytes = this.#buffer.subarray(0, end - start);
        if (mayDownload) await file.read(start, bytes);
        else if (!(await file.readStored(start, bytes))) break;
        check.hash ??= await this.#createSha256();
        check.hash.update(bytes);
        check.position += bytes.length;
      }
    }
  }
}

/** Where the bytes from `position` on are, up to the end of their piece. */
function nextPart({ file, size, copies }: HashedFile, position: number): Range & { file: CachedFile } {
  const copy = copies.find(({ start, end }) => start <= position && position < end);
  const limits = copies.map(({ start }) => (start > position ? start : size));
  const length = Math.min(copy?.end ?? size, ...limits, position + PIECE_BYTES) - position;
  const holder = copy?.original.file ?? file;
  const start = copy ? copy.original.start + position - copy.start : position;
  return { ...(holder.split({ start, end: start + length })[0] as Range), file: holder };
}
