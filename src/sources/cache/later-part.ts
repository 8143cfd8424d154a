/**
 * Adds a part that loads later, the image encoder, to a cached model. By then another tab may have updated or deleted
 * the model. The part is stored only beside the version that the engine runs, and that version's record stays valid
 * whatever becomes of the part.
 */
import { type LoadWarning, ShaderLMError } from "../../error.ts";
import { bytesHeld, type FileRange } from "../ranges.ts";
import type { Source } from "../source.ts";
import type { Remote } from "../web-folder.ts";
import type { Entry } from "./entry.ts";
import {
  ENCODER_FILE,
  FILE_PART,
  isComplete,
  type ModelRecord,
  namesOf,
  type RecordedFile,
  readContents,
} from "./format.ts";
import { ModelFolder } from "./model-folder.ts";
import type { Recovery } from "./recovery.ts";
import type { Store } from "./store.ts";

type Reader = Pick<Source, "readFile" | "cachedBytesOf">;

interface Options {
  recovery?: Recovery;
  onWarning?(warning: LoadWarning): void;
}

export class LaterPart {
  readonly #remote: Remote;
  readonly #reopen: () => Promise<ModelFolder>;
  #folder: ModelFolder;
  /** The record that the part is added to. Undefined if the part is not stored. */
  #record: ModelRecord | undefined;

  constructor(remote: Remote, folder: ModelFolder, { recovery, onWarning = () => {} }: Options) {
    const record = folder.completeRecord();
    const isOffline = recovery?.remedy === "offline";
    // A cached model at a pinned commit starts without a request, and so perhaps offline too.
    const mayBeOffline =
      record && (isOffline || (remote.commit && remote.commit === folder.identity.revision));
    const host = record && isOffline ? withRecordedFiles(remote, record.files) : remote;
    this.#remote = mayBeOffline ? explainingOutages(host) : host;
    this.#folder = folder;
    this.#reopen = () => ModelFolder.open(addingOnly(folder.store), folder.identity, onWarning);
    // No cached copy can replace the encoder, so requests are retried for as long as a download's are.
    remote.connection.hasFallback = false;
  }

  /** The host, and the folder as it is now. `entries` are the files that the engine has read. Empties `writes`. */
  async open(entries: readonly Entry[], writes: Promise<unknown>[]): Promise<[Remote, ModelFolder]> {
    await Promise.allSettled(writes.splice(0));
    this.#folder.stopWriting();
    // A store that cannot be listed any more is not written to.
    const folder = await this.#reopen().catch(() => this.#folder);
    folder.subject = "The image encoder";
    const record = folder.completeRecord();
    const versions = new Map(record?.files.map(({ path, version }) => [path, version]));
    const isSameModel =
      record?.commit === this.#remote.commit &&
      entries.every(({ path, version }) => ENCODER_FILE.test(path) || versions.get(path) === version);
    const isBeingUpdated = folder.contents.started.has((await namesOf(folder.identity)).started);
    if (!record || !isSameModel || isBeingUpdated) folder.stopWriting();
    this.#record = folder.isWritable ? record : undefined;
    this.#folder = folder;
    return [this.#remote, folder];
  }

  /** A try that failed may have read small files without storing them, and its caller does not read them again. */
  async readAgain(source: Reader, entries: readonly Entry[]): Promise<void> {
    for (const { path, size, isSmall } of this.#record ? entries : []) {
      const whole: FileRange = { file: path, start: 0, end: size };
      if (isSmall && (await source.cachedBytesOf?.([whole])) !== size) await source.readFile(path);
    }
  }

  /** Call once the folder is closed. If the store has filled up, this frees the part's pieces and puts the record back. */
  async undoFailedWrites(): Promise<void> {
    const [record, folder] = [this.#record, this.#folder];
    if (!record || !folder.hasFailed) return;
    const { store, identity } = folder;
    const names = await namesOf(identity);
    const undo = async () => {
      const contents = await readContents(store, names.folder);
      const stored = [record, ...contents.records.values()].flatMap(({ files }) =>
        files.flatMap((file) => file.stored ?? []),
      );
      for (const name of contents.names) {
        const [, key, start, end] = FILE_PART.exec(name) ?? [];
        if (!end || folder.contents.names.has(name)) continue;
        const needed = stored.flatMap((file) => (file.key === key ? file.ranges : []));
        if (bytesHeld([{ start: Number(start), end: Number(end) }], needed) === 0)
          await store.remove(names.folder, name);
      }
      // A browser overwrites a file in place, so a write that fails leaves the record cut.
      if (contents.started.has(names.record) && isComplete(record, contents)) {
        const own = JSON.stringify({ ...record, ...identity });
        await store.write(names.folder, names.record, new TextEncoder().encode(own));
      }
    };
    await undo().catch(() => {});
  }
}

/**
 * A store that writes no `started` file: the model's record already lists the folder, and that file would make the next
 * load delete the pieces of a cut encoder. Nor does it create again a folder that has been deleted.
 */
function addingOnly(store: Store): Store {
  return {
    ...store,
    create: async () => {},
    async write(folder, name, bytes) {
      if (!name.endsWith(".started.json")) await store.write(folder, name, bytes);
    },
  };
}

function notCached({ name }: Remote, rest: string, cause?: unknown): ShaderLMError {
  const message = `The image encoder of ${name} is not cached, so you must be online for the first image. ${rest}`;
  return new ShaderLMError("download-failed", message, { cause });
}

/** The host is still asked for what is missing, since the network may be back. */
function explainingOutages(remote: Remote): Remote {
  function explain(error: unknown): never {
    const isOutage = error instanceof ShaderLMError && error.code === "download-failed" && error.cause;
    throw isOutage ? notCached(remote, error.message, error) : error;
  }
  return {
    ...remote,
    readFile: (path) => remote.readFile(path).catch(explain),
    readRange: (...what) => remote.readRange(...what).catch(explain),
    stream: (...what) => remote.stream(...what).catch(explain),
  };
}

/** An offline start lists only the stored files. This restores the record's whole listing, which the new record needs. */
function withRecordedFiles(remote: Remote, files: readonly RecordedFile[]): Remote {
  // Hashes come with a listing. Without one, a model's record cannot tell an absent file from one that was never read.
  const knowsProcessor =
    files.some(({ path, sha256 }) => sha256 || ENCODER_FILE.test(path)) ||
    !files.some(({ path }) => path === "config.json");
  return {
    ...remote,
    files: new Map(files.map(({ path, stored, ...file }) => [path, file])),
    async readFile(path) {
      if (!knowsProcessor && ENCODER_FILE.test(path))
        throw notCached(remote, "Load the model again when you are.");
      return remote.readFile(path);
    },
  };
}
