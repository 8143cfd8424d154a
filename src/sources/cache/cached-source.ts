/**
 * A model on the web, read through the cache. Nothing is stored before the load has validated it, so a wrong
 * body is never kept, and a model that is only inspected or is refused leaves no trace.
 */
import { type LoadWarning, ShaderLMError } from "../../error.ts";
import { parseLocation } from "../location.ts";
import { sha256 } from "../sha256.ts";
import { type Bytes, roomFor, type Source } from "../source.ts";
import { type UrlSourceOptions, webHost } from "../url-source.ts";
import type { Remote, RemoteFile, Snapshot } from "../web-folder.ts";
import { CachedFile, Queue } from "./cached-file.ts";
import { Checker } from "./checker.ts";
import { fileKey, identityOf, keysOf, type RecordedFile } from "./format.ts";
import { cacheWarning, ModelFolder } from "./model-folder.ts";
import { bytesHeld, covers, merged, type Range } from "./ranges.ts";
import type { Store } from "./store.ts";

interface Entry extends RemoteFile {
  readonly path: string;
  readonly file: CachedFile;
  /** The ranges that the load has read. */
  readonly used: Range[];
}

/** Falls back to the uncached source, with a warning, if the store cannot be opened. */
export async function openCachedSource(
  location: string,
  openStore: () => Promise<Store>,
  options: UrlSourceOptions,
): Promise<Source> {
  const warn = (warning: LoadWarning) => options.onWarning?.(warning);
  const place = parseLocation(location, options);
  const host = webHost(place, options);
  const folder = await openStore()
    .then((store) => ModelFolder.open(store, identityOf(place), warn))
    .catch((cause) => void warn(cacheWarning(cause)));
  if (!folder) return host.open();

  const record = folder.completeRecord();
  const snapshotOf = (files: RecordedFile[]): Snapshot => ({
    commit: record?.commit,
    files: new Map(files.map(({ path, stored, ...file }) => [path, file])),
  });
  let isOffline = false;
  const remote = await host.open(record && snapshotOf(record.files)).catch((error) => {
    if (!record || !(error instanceof ShaderLMError) || options.signal?.aborted) throw error;
    warn({ code: "offline", message: `The cached model is used, and may be out of date. ${error.message}` });
    folder.stopWriting();
    isOffline = true;
    return host.at(snapshotOf(record.files.filter(({ stored }) => stored)));
  });
  return new CachedSource(remote, folder, { signal: options.signal, isOffline });
}

export class CachedSource implements Source {
  readonly name: string;
  readonly list: Source["list"];
  readonly close: Source["close"];
  /** Bytes of weights that were read and had been cached before this load. */
  cachedBytes = 0;
  readonly #remote: Remote;
  readonly #folder: ModelFolder;
  readonly #signal: AbortSignal | undefined;
  readonly #isOffline: boolean;
  readonly #checker: Checker;
  readonly #queue = new Queue();
  readonly #entries = new Map<string, Promise<Entry | undefined>>();
  readonly #writes: Promise<void>[] = [];
  /** Downloads that wait in memory until the load has validated them. */
  readonly #heldFiles = new Map<string, { entry: Entry; bytes: Bytes }>();
  #heldHeaders: { entry: Entry; start: number; bytes: Bytes }[] | undefined = [];

  constructor(
    remote: Remote,
    folder: ModelFolder,
    { signal, isOffline }: { signal?: AbortSignal; isOffline: boolean },
  ) {
    this.name = remote.name;
    this.list = remote.list;
    this.close = remote.close;
    this.#remote = remote;
    this.#folder = folder;
    this.#signal = signal;
    this.#isOffline = isOffline;
    this.#checker = new Checker(folder, signal);
  }

  async readFile(path: string): Promise<Bytes | undefined> {
    const held = this.#heldFiles.get(path);
    if (held) return held.bytes;
    // A file whose version no listing gives is fetched on every load, and stored only for offline use.
    let entry =
      this.#remote.files?.has(path) || this.#entries.has(path) ? await this.#entry(path) : undefined;
    let bytes: Bytes | undefined;
    if (entry && covers(entry.file.ranges, [{ start: 0, end: entry.size }]))
      bytes = new Uint8Array(entry.size);
    if (!entry || !bytes || !(await entry.file.readStored(0, bytes))) {
      bytes = await this.#remote.readFile(path);
      if (!bytes) return undefined;
      entry ??= await this.#entry(path, { size: bytes.length, version: await sha256(bytes) });
      if (entry) this.#heldFiles.set(path, { entry, bytes });
    }
    entry?.used.push({ start: 0, end: bytes.length });
    return bytes;
  }

  async sizeOf(path: string): Promise<number | undefined> {
    return (await this.#entry(path))?.size;
  }

  async readRange(path: string, start: number, end: number, into?: Bytes): Promise<Bytes> {
    this.#signal?.throwIfAborted();
    const entry = await this.#entry(path);
    if (!entry) return this.#remote.readRange(path, start, end, into);
    const bytes = roomFor(end - start, into);
    entry.used.push({ start, end });
    if (this.#heldHeaders) {
      if (await entry.file.readStored(start, bytes)) return bytes;
      await this.#remote.readRange(path, start, end, bytes);
      this.#heldHeaders?.push({ entry, start, bytes: bytes.slice() });
      return bytes;
    }
    // A host that ignores Range sends the earlier bytes anyway. Storing them saves a second download later.
    const keepsAll = this.#remote.ignoresRange() && this.#folder.isWritable;
    const [, cachedBytes] = await Promise.all([
      keepsAll && entry.file.fill({ start: 0, end: start }),
      entry.file.read(start, bytes),
    ]);
    this.cachedBytes += cachedBytes;
    return bytes;
  }

  async canRead(path: string, start: number, end: number): Promise<boolean> {
    return !this.#isOffline || covers((await this.#entry(path))?.file.ranges ?? [], [{ start, end }]);
  }

  /** How many bytes of these ranges need no download. */
  async bytesHeldOf(ranges: readonly (Range & { file: string })[]): Promise<number> {
    let count = 0;
    for (const path of new Set(ranges.map(({ file }) => file))) {
      const wanted = ranges.filter(({ file }) => file === path);
      count += bytesHeld(wanted, (await this.#entry(path))?.file.ranges ?? []);
    }
    return count;
  }

  /** Call once the headers have passed their checks and the model fits: weights are stored from then on. */
  keepWeights(): void {
    for (const { entry, start, bytes } of this.#heldHeaders ?? [])
      this.#writes.push(entry.file.add(start, bytes));
    this.#heldHeaders = undefined;
    this.cachedBytes = 0;
  }

  /** Call once the configs and the tokenizer have been read without error: they are then stored. */
  keepSmallFiles(): void {
    for (const { entry, bytes } of this.#heldFiles.values()) this.#writes.push(entry.file.add(0, bytes));
    this.#heldFiles.clear();
  }

  /** Call once the load has succeeded. Checks what was downloaded, and makes the model count as cached. */
  async finish(): Promise<void> {
    this.keepSmallFiles();
    await Promise.all(this.#writes);
    const entries = (await Promise.all(this.#entries.values())).filter((entry) => entry !== undefined);
    // Also check the files that an earlier, interrupted load stored.
    const checked = keysOf(this.#folder.contents.records.values());
    for (const entry of entries) if (!checked.has(entry.file.key)) this.#check(entry);
    const hashes = await this.#checker.finish();
    this.#signal?.throwIfAborted();

    const damaged = entries.filter(({ file, sha256 }) => hashes.has(file) && hashes.get(file) !== sha256);
    for (const { file } of damaged) await file.remove();
    if (damaged[0]) {
      const message = `${damaged[0].path} of ${this.name} does not have the SHA-256 that the Hub lists. The damaged download has been discarded: load it again.`;
      throw new ShaderLMError("download-failed", message);
    }

    const files = new Map<string, RecordedFile>();
    for (const [path, { size, version, sha256 }] of this.#remote.files ?? []) {
      files.set(path, { path, size, version, sha256 });
    }
    for (const { path, size, version, sha256, file, used } of entries) {
      files.set(path, { path, size, version, sha256, stored: { key: file.key, ranges: merged(used) } });
    }
    const sorted = [...files.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
    await this.#folder.close({ ...this.#folder.identity, commit: this.#remote.commit, files: sorted });
  }

  /** Starts hashing a file of weights. Small files were checked whole as they arrived. */
  #check({ path, file, size, sha256 }: Entry): void {
    if (sha256 && path.endsWith(".safetensors")) this.#checker.follow(file, size);
  }

  #entry(path: string, known?: RemoteFile): Promise<Entry | undefined> {
    const open = async () => {
      const described = known ?? (await this.#remote.describe(path));
      if (!described) return undefined;
      const file = new CachedFile(await fileKey(path, described), this.#folder, {
        queue: this.#queue,
        fetch: ({ start, end }, into) => this.#remote.readRange(path, start, end, into),
        onStored: () => this.#check(entry),
      });
      const entry: Entry = { ...described, path, file, used: [] };
      return entry;
    };
    const entry = this.#entries.get(path) ?? open();
    this.#entries.set(path, entry);
    return entry;
  }
}
