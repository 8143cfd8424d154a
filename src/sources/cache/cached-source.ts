/**
 * A model on the web, read through the cache. Nothing is stored before the load has validated it, so a wrong
 * body is never kept, and a model that is only inspected or is refused leaves no trace.
 */
import type { LoadWarning } from "../../error.ts";
import { bytesHeld, covers, type FileRange, gapsIn, lengthOf, type Range } from "../ranges.ts";
import { bytesWorthACheck, isContentOf, type RemoteFile } from "../remote-file.ts";
import { type CreateSha256, sha256 } from "../sha256.ts";
import { type Bytes, type Download, type PlannedReader, roomFor, type Source } from "../source.ts";
import type { Remote } from "../web-folder.ts";
import { CachedFile } from "./cached-file.ts";
import { Checker } from "./checker.ts";
import type { Entry } from "./entry.ts";
import { fileKey } from "./format.ts";
import type { LaterPart } from "./later-part.ts";
import type { ModelFolder } from "./model-folder.ts";
import { Prefetcher, spansOf } from "./prefetch.ts";
import { filesToRecord } from "./record.ts";
import { chooseRecovery, type Recovery, type Remedy } from "./recovery.ts";

export interface CacheOptions {
  signal?: AbortSignal;
  createSha256: CreateSha256;
  recovery?: Recovery;
  onWarning?(warning: LoadWarning): void;
}

export class CachedSource implements Source, Download {
  readonly name: string;
  readonly list: Source["list"];
  readonly listDeep: Source["listDeep"];
  readonly ggufPaths: Source["ggufPaths"];
  readonly close: Source["close"];
  readonly download = this;
  readonly traffic: Remote["connection"];
  cachedBytes = 0;
  #remote: Remote;
  #folder: ModelFolder;
  readonly #options: CacheOptions;
  readonly #isOffline: boolean;
  #checker: Checker;
  readonly #opening = new Map<string, Promise<Entry | undefined>>();
  readonly #entries = new Map<string, Entry>();
  readonly #writes: Promise<unknown>[] = [];
  /** Present once the weights are planned. */
  #prefetcher: Prefetcher | undefined;
  #remedy: Remedy | undefined;
  #laterPart: LaterPart | undefined;

  constructor(remote: Remote, folder: ModelFolder, options: CacheOptions) {
    this.name = remote.name;
    this.list = remote.list;
    this.listDeep = remote.listDeep;
    this.ggufPaths = remote.ggufPaths;
    this.close = remote.close;
    this.traffic = remote.connection;
    this.#remote = remote;
    this.#folder = folder;
    this.#options = options;
    this.#isOffline = options.recovery?.remedy === "offline";
    this.#checker = new Checker(options.createSha256, options.signal);
  }

  async readFile(path: string): Promise<Bytes | undefined> {
    const remote = this.#remote;
    // A file whose version no listing gives is fetched on every load, and stored only for offline use.
    let entry = remote.files?.has(path) ? await this.#entry(path) : this.#entries.get(path);
    let bytes = entry && (await this.#readSmallFile(entry));
    if (!entry || !bytes) {
      bytes = await remote.readFile(path);
      if (!bytes) return undefined;
      entry ??= (await this.#entry(path, { size: bytes.length, version: await sha256(bytes) })) as Entry;
      if (!(await this.#readSmallFile(entry))) entry.file.hold(0, bytes);
    }
    entry.isSmall = true;
    entry.used.push({ start: 0, end: bytes.length });
    return bytes;
  }

  async sizeOf(path: string): Promise<number | undefined> {
    return (await this.#entry(path))?.size;
  }

  async readRange(path: string, start: number, end: number, into?: Bytes): Promise<Bytes> {
    this.#options.signal?.throwIfAborted();
    const entry = await this.#entry(path);
    if (!entry) return this.#remote.readRange(path, start, end, into);
    const { file, used } = entry;
    const bytes = roomFor(end - start, into);
    used.push({ start, end });
    // Reads before the plan are of headers.
    if (!this.#prefetcher && this.#options.recovery?.remedy === "fetch-headers")
      file.setAside({ start, end });
    const cachedBytes = await file.read(start, bytes);
    if (this.#prefetcher) this.cachedBytes += cachedBytes;
    else if (cachedBytes > 0 && !file.isChecked) this.#remedy = "fetch-headers";
    return bytes;
  }

  ignoresRange(): boolean {
    return this.#remote.ignoresRange();
  }

  async placeOf(range: FileRange) {
    const pieces = (await this.#entry(range.file))?.file.pieces ?? [];
    if (covers(pieces, [range])) return "cache";
    return this.#isOffline ? "unreachable" : "host";
  }

  async cachedBytesOf(ranges: readonly FileRange[]): Promise<number> {
    let count = 0;
    for (const path of new Set(ranges.map(({ file }) => file))) {
      const earlier = (await this.#entry(path))?.file.pieces.filter(({ isOld }) => isOld) ?? [];
      count += bytesHeld(inFile(ranges, path), earlier);
    }
    return count;
  }

  assumeCopy({ file, start, end }: FileRange, original: FileRange): void {
    const holder = this.#entries.get(original.file);
    if (!holder || this.#isOffline) return;
    this.#entries
      .get(file)
      ?.copies.push({ start, end, original: { file: holder.file, start: original.start } });
  }

  async plan(ranges: readonly FileRange[]): Promise<PlannedReader> {
    this.cachedBytes = 0;
    this.#prefetcher ??= new Prefetcher(this.#remote);
    // In the order of the plan, and then the files that have only a header and copies.
    for (const path of new Set([...ranges.map(({ file }) => file), ...this.#entries.keys()])) {
      const entry = this.#entries.get(path);
      // After a lost device, the disk may no longer hold what the first load saw.
      entry?.file.forgetChecks();
      if (entry && /\.(safetensors|gguf)$/i.test(path))
        this.#prefetch(entry, inFile(ranges, path), this.#prefetcher);
    }
    const partsOf = (range: FileRange) => this.#entries.get(range.file)?.file.split(range) ?? [];
    return {
      readRange: (...what) => this.readRange(...what),
      arrival: (wanted) => Promise.all(wanted.flatMap(partsOf).map(({ piece }) => piece?.arriving)),
    };
  }

  keepSmallFiles(): void {
    for (const { isSmall, file } of this.#entries.values()) if (isSmall) this.#writes.push(file.keep());
  }

  /** Checks what was downloaded, and makes the model count as cached. */
  async finish(): Promise<void> {
    this.keepSmallFiles();
    await Promise.all(this.#writes);
    this.#remedy = undefined;
    const entries = [...this.#entries.values()];
    await this.#check(entries.filter(({ file }) => !file.isChecked));

    const { commit, files: listing } = this.#remote;
    const files = filesToRecord(entries, listing, this.#folder.completeRecord());
    await this.#folder.close({ ...this.#folder.identity, commit, files });
    await this.#laterPart?.undoFailedWrites();
  }

  /** Reopens the cache for the image encoder. Of earlier reads and failures, only the ranges that were used remain. */
  async resume(): Promise<void> {
    const { LaterPart } = await import("./later-part.ts");
    this.#laterPart ??= new LaterPart(this.#remote, this.#folder, this.#options);
    const entries = [...this.#entries.values()];
    [this.#remote, this.#folder] = await this.#laterPart.open(entries, this.#writes);
    this.#checker = new Checker(this.#options.createSha256, this.#options.signal);
    this.#prefetcher = undefined;
    this.#opening.clear();
    await Promise.all(entries.map((entry) => this.#entry(entry.path, entry)));
    await this.#laterPart.readAgain(this, entries);
  }

  /** How a load from this source that failed with `error` may be retried. */
  recoveryFrom(error: unknown): Recovery | undefined {
    const { hasFallback } = this.traffic;
    return this.#isOffline ? undefined : chooseRecovery(error, { remedy: this.#remedy, hasFallback });
  }

  async #readSmallFile(entry: Entry): Promise<Bytes | undefined> {
    const { file, size } = entry;
    if (!covers(file.pieces, [{ start: 0, end: size }])) return undefined;
    const bytes = new Uint8Array(size);
    if (!(await file.readStored(0, bytes))) return undefined;
    if (file.isChecked) return bytes;
    const { commit } = this.#remote;
    // A version that is only the commit is no hash, so what an earlier load stored unchecked is fetched once more.
    if (entry.version === commit && !this.#isOffline && file.pieces.some(({ isOld }) => isOld))
      return undefined;
    return (await isContentOf(entry, bytes, commit)) ? bytes : undefined;
  }

  /** Starts to download the ranges. If the rest of the file is small, it comes too, so that the SHA-256 can be checked. */
  #prefetch(entry: Entry, ranges: readonly Range[], prefetcher: Prefetcher): void {
    const { path, file, size, copies, used } = entry;
    const isCached = covers(file.pieces, ranges);
    if (!isCached) this.traffic.hasFallback = false;
    this.#writes.push(file.keep());
    if (!this.#folder.isWritable || (isCached && file.isChecked)) return;

    const rest = gapsIn(size, [...ranges, ...copies]);
    // Bytes that other loads stored still count as the rest, or a text-only load would finish a cut encoder's download.
    const missingBytes = lengthOf(rest) - bytesHeld(rest, file.pieces);
    const restBytes = missingBytes && Math.max(missingBytes, lengthOf(rest) - bytesHeld(rest, used));
    const willBeWhole = entry.sha256 && restBytes <= bytesWorthACheck(path, entry);
    if (entry.sha256 && !willBeWhole && ranges.length > 0)
      this.#remote.warnUnchecked(path, "the model needs only a part of it, and the Hub hashes whole files");
    for (const span of spansOf(willBeWhole ? [...ranges, ...rest] : ranges, file)) {
      const arrival = prefetcher.fetch(path, file, span);
      // A failure surfaces in a read, or else in `finish`.
      arrival.catch(() => {});
      this.#writes.push(arrival);
    }
    if (willBeWhole && !isCached) this.#checker.follow(entry);
  }

  /** Marks the files that pass as checked. One that fails is discarded, in whole or in part. */
  async #check(entries: readonly Entry[]): Promise<void> {
    const weights = entries.filter(({ isSmall }) => !isSmall);
    const whole = weights.filter(
      ({ sha256, size, file, copies }) => sha256 && gapsIn(size, [...file.pieces, ...copies]).length === 0,
    );
    const hashes = await this.#checker.finish(whole);
    this.#options.signal?.throwIfAborted();
    const damaged = whole.filter((entry) => hashes.get(entry) !== entry.sha256);
    // Where the version is a hash of samples, only new samples can show a change.
    for (const entry of this.ignoresRange() ? [] : weights) {
      if ((await this.#remote.describe(entry.path))?.version !== entry.version) damaged.push(entry);
    }
    for (const entry of entries) {
      // Offline, a file with a skipped copy of a tied head cannot be hashed, so it stays unchecked for a later load.
      const isDone = !this.#isOffline || entry.isSmall || whole.includes(entry);
      if (!damaged.includes(entry))
        await this.#folder.seal(entry.file.key, entry.file.pieces, { isChecked: isDone });
    }

    if (damaged.length === 0) return;
    const { handleDamage } = await import("./damaged-files.ts");
    await handleDamage(damaged, {
      ...this.#options,
      remote: this.#remote,
      folder: this.#folder,
      onRemedy: (remedy) => (this.#remedy = remedy),
    });
  }

  #entry(path: string, known?: RemoteFile): Promise<Entry | undefined> {
    const open = async () => {
      const described = known ?? (await this.#remote.describe(path));
      if (!described) return undefined;
      const file = new CachedFile(await fileKey(path, described), this.#folder, {
        subject: `${path} of ${this.name}`,
        fetch: ({ start, end }, into) => {
          if (this.#prefetcher) this.traffic.hasFallback = false;
          return this.#remote.readRange(path, start, end, into);
        },
        onStored: () => this.#checker.follow(),
      });
      const entry: Entry = { copies: [], used: [], ...described, path, file };
      this.#entries.set(path, entry);
      return entry;
    };
    const entry = this.#opening.get(path) ?? open();
    this.#opening.set(path, entry);
    return entry;
  }
}

const inFile = (ranges: readonly FileRange[], path: string) => ranges.filter(({ file }) => file === path);
