import type { FileRange } from "./ranges.ts";

/** A folder of model files, wherever it is. Failures are `ShaderLMError`s that name the file. */
export interface Source {
  /** The Hub id, URL or path, for messages. */
  readonly name: string;
  /** A whole small file, or undefined if the folder has none of that name. */
  readFile(path: string): Promise<Bytes | undefined>;
  /** The size of a file in bytes, or undefined if the folder has none of that name. */
  sizeOf(path: string): Promise<number | undefined>;
  /**
   * Exactly the bytes from `start` up to `end`. They are put at the beginning of `into`, if it is given:
   * touching fresh memory costs more than reading from a disk's cache does.
   */
  readRange(path: string, start: number, end: number, into?: Bytes): Promise<Bytes>;
  /** The names in the folder. Absent for a static host, which has no listing. */
  list?(): Promise<readonly string[]>;
  /** The paths of its files, with those in subfolders. On this device it looks one folder down. */
  listDeep?(): Promise<readonly string[]>;
  /** For a file that was named by itself: the names in its folder. */
  listSiblings?(): Promise<readonly string[]>;
  /** What a caller would pass to name this file. Present for files on this device. */
  locate?(path: string): Promise<string | File | undefined>;
  /** The GGUF file that stands for the model, or its splits in order. Undefined for any other model. */
  ggufPaths?(): Promise<readonly string[] | undefined>;
  /** How many bytes of these ranges an earlier load has stored. */
  cachedBytesOf?(ranges: readonly FileRange[]): Promise<number>;
  /** Whether the host has shown that it sends only whole files, so that reads should keep to file order. */
  ignoresRange?(): boolean;
  /** Where a range would come from: "unreachable" if it is not cached and the load is offline. Absent for local files. */
  placeOf?(range: FileRange): Promise<"cache" | "host" | "unreachable">;
  /** Present for a model that a load fetches from the web. */
  readonly download?: Download;
  /** Frees what is held open between reads. Later reads still work. */
  close?(): void;
}

/** What a load tells a source on the web, so that it can fetch in few requests and check what arrives. */
export interface Download {
  readonly traffic: Traffic;
  /** Bytes of weights that were read and had been cached before this load. */
  readonly cachedBytes: number;
  /** Says that `copy` will not be read, since it seems to hold the bytes of `original`. */
  assumeCopy(copy: FileRange, original: FileRange): void;
  /** Announces the reads of weights, in order. Call it once the headers have passed their checks and the model fits. */
  plan(ranges: readonly FileRange[]): Promise<PlannedReader>;
  /** Call once the configs and the tokenizer have been read without error. */
  keepSmallFiles?(): void;
  /** Call once the first load has succeeded. Rejects if a stored file fails its check. */
  finish?(): Promise<void>;
  /** Call before the image encoder reads anything. Its load then calls `plan` and `finish` as the first load did. */
  resume?(): Promise<void>;
}

export interface PlannedReader extends Pick<Source, "readRange"> {
  /** Resolves when these ranges have been fetched ahead, or will not be. */
  arrival?(ranges: readonly FileRange[]): Promise<unknown>;
  /** Call once all has been read. With no cache, rejects if a file's SHA-256 is wrong. */
  verify?(): Promise<void>;
}

export interface Traffic {
  /** All the bytes of weight files that have come over the network. */
  readonly receivedBytes: number;
  readonly status: "loading" | "retrying" | "waiting";
}

export type Bytes = Uint8Array<ArrayBuffer>;

/** The array that a read of `length` bytes fills. */
export function roomFor(length: number, into?: Bytes): Bytes {
  return into?.subarray(0, length) ?? new Uint8Array(length);
}

export function haveSameBytes(a: Bytes, b: Bytes): boolean {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  return same === a.length && same === b.length;
}

/** The file by which a folder is known to hold a PEFT adapter. */
export const ADAPTER_CONFIG_FILE = "adapter_config.json";
