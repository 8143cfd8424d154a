/**
 * One load's access to a model's folder in the cache. The cache is a convenience, so when the store fails,
 * the caller is warned once, nothing more is written, and the load goes on.
 */
import type { LoadWarning } from "../../error.ts";
import type { Range } from "../ranges.ts";
import type { Bytes } from "../source.ts";
import {
  type Contents,
  checkedName,
  checksumName,
  FILE_PART,
  type Identity,
  isComplete,
  keysOf,
  type ModelRecord,
  namesOf,
  pieceName,
  readContents,
} from "./format.ts";
import { readWithChecksum, type Store, TEMPORARY_SUFFIX } from "./store.ts";

type Names = Awaited<ReturnType<typeof namesOf>>;

const NOTHING = new Uint8Array();

export function cacheWarning(cause: unknown, subject = "The model"): LoadWarning {
  const reason =
    (cause as Error).name === "QuotaExceededError" ? "the storage is full" : (cause as Error).message;
  return { code: "cache-unavailable", message: `${subject} is loaded without being cached: ${reason}.` };
}

export class ModelFolder {
  readonly store: Store;
  readonly identity: Identity;
  /** What was there when the load began. */
  readonly contents: Contents;
  /** Set once a write has failed. */
  hasFailed = false;
  /** What the warning says is not cached, if it is not the whole model. */
  subject?: string;
  readonly #names: Names;
  readonly #onWarning: (warning: LoadWarning) => void;
  #starting: Promise<void> | undefined;
  #isClosed = false;

  static async open(store: Store, identity: Identity, onWarning: (warning: LoadWarning) => void) {
    const names = await namesOf(identity);
    return new ModelFolder({ store, identity, names, onWarning }, await readContents(store, names.folder));
  }

  private constructor(
    setting: { store: Store; identity: Identity; names: Names; onWarning: (warning: LoadWarning) => void },
    contents: Contents,
  ) {
    this.store = setting.store;
    this.identity = setting.identity;
    this.contents = contents;
    this.#names = setting.names;
    this.#onWarning = setting.onWarning;
  }

  get isWritable(): boolean {
    return !this.#isClosed && !this.hasFailed;
  }

  /** The record with which this revision loads without the network. */
  completeRecord(): ModelRecord | undefined {
    const { records } = this.contents;
    const record =
      records.get(this.#names.record) ??
      [...records.values()].find(({ commit }) => commit && commit === this.identity.revision);
    return record && isComplete(record, this.contents) ? record : undefined;
  }

  /** False if the piece turns out to be gone or of another length. */
  async readPiece(key: string, piece: Range, start: number, into: Bytes): Promise<boolean> {
    const reading = this.store.read(this.#names.folder, pieceName(key, piece), start - piece.start, into);
    return (await reading.catch(() => undefined)) === piece.end - piece.start;
  }

  /** The checksum of what was read, or undefined if the piece is gone or of another length. */
  readWholePiece(key: string, piece: Range, into: Bytes): Promise<string | undefined> {
    return readWithChecksum(this.store, this.#names.folder, pieceName(key, piece), into);
  }

  /** False if it could not be written. */
  async writePiece(key: string, piece: Range & { checksum: string }, bytes: Bytes): Promise<boolean> {
    if (!this.isWritable) return false;
    const name = pieceName(key, piece);
    try {
      await this.#start();
      const stale = this.contents.checksums.get(name);
      if (stale && stale !== piece.checksum) await this.remove(checksumName(key, piece, stale));
      await this.store.write(this.#names.folder, checksumName(key, piece, piece.checksum), NOTHING);
      await this.store.write(this.#names.folder, name, bytes);
      return true;
    } catch (cause) {
      this.#fail(cause);
      return false;
    }
  }

  /** Makes a file's checksums and its `checked` mark match `pieces`. It ignores failures: the cache may be read-only. */
  async seal(
    key: string,
    pieces: readonly (Range & { checksum?: string })[],
    { isChecked }: { isChecked: boolean },
  ) {
    if (this.hasFailed) return;
    const { folder } = this.#names;
    const names = pieces.flatMap((piece) => (piece.checksum ? checksumName(key, piece, piece.checksum) : []));
    const wanted = new Set(isChecked ? [...names, checkedName(key, names)] : names);
    for (const name of await this.store.list(folder).catch(() => [])) {
      const [, owner, , end, checksum] = FILE_PART.exec(name) ?? [];
      const isPiece = end && !checksum;
      if (owner === key && !isPiece && !wanted.delete(name))
        await this.store.remove(folder, name).catch(() => {});
    }
    for (const name of wanted) await this.store.write(folder, name, NOTHING).catch(() => {});
  }

  remove(name: string): Promise<void> {
    return this.store.remove(this.#names.folder, name).catch((cause) => this.#fail(cause));
  }

  #fail(cause: unknown): void {
    if (!this.isWritable) return;
    this.hasFailed = true;
    const { code, message } = cacheWarning(cause, this.subject);
    this.#onWarning({ code, message: `${message} Weights that were not stored are not checked.` });
  }

  /** Leaves the folder as it is, with any interrupted download of a newer commit. */
  stopWriting(): void {
    this.#isClosed = true;
  }

  /** Makes the model count as cached. After a failure it frees what was written, which would only fill the quota. */
  async close(record: ModelRecord): Promise<void> {
    if (this.#isClosed) return;
    const isNew = JSON.stringify(record) !== JSON.stringify(this.contents.records.get(this.#names.record));
    if (this.isWritable && isNew) await this.#writeRecord(record).catch((cause) => this.#fail(cause));
    this.stopWriting();
    const isUntidy = [...this.contents.names].some(
      (name) => name === this.#names.started || isLeftOver(name),
    );
    if (this.#starting || isUntidy) await this.#tidy().catch(() => {});
  }

  async #writeRecord(record: ModelRecord): Promise<void> {
    const { folder } = this.#names;
    await this.#start();
    if (!isComplete(record, await readContents(this.store, folder))) {
      throw new Error("its files were deleted during the download");
    }
    await this.store.write(folder, this.#names.record, encode(record));
  }

  /** Writes the `started` file before anything else, so that an interrupted download can be listed and deleted. */
  #start(): Promise<void> {
    const { folder, started } = this.#names;
    this.#starting ??= this.contents.started.has(started)
      ? Promise.resolve()
      : this.store.create(folder).then(() => this.store.write(folder, started, encode(this.identity)));
    return this.#starting;
  }

  /** Removes temporary files, and the pieces that no record needs, unless another revision's download may. */
  async #tidy(): Promise<void> {
    const { folder, started } = this.#names;
    const contents = await readContents(this.store, folder);
    contents.started.delete(started);
    const needed = keysOf(contents.records.values());
    for (const name of contents.names) {
      const key = FILE_PART.exec(name)?.[1];
      if (isLeftOver(name) || (key && !needed.has(key) && contents.started.size === 0))
        await this.remove(name);
    }
    await this.store.remove(folder, started);
  }
}

const isLeftOver = (name: string) => name.endsWith(TEMPORARY_SUFFIX);

function encode(value: object): Bytes {
  return new TextEncoder().encode(JSON.stringify(value));
}
