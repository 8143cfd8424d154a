/**
 * Where the cache keeps its files: folders of files, one level deep, in the root of one format version.
 * Several tabs or processes may use a store at once. Any call may fail with any error.
 */
import type { Bytes } from "../source.ts";
import { checksumOf } from "./checksum.ts";

/** A later format gets a folder of its own beside this one, so no release touches another's data. */
export const FORMAT_FOLDER = "v1";

/** Ends the name of a file that is being written, or whose writer died. Anyone may remove it. */
export const TEMPORARY_SUFFIX = ".tmp";

export interface Store {
  /** The names in a folder, or with no folder the folders themselves. Empty if it is not there. */
  list(folder?: string): Promise<string[]>;
  create(folder: string): Promise<void>;
  /** Fills `into` from `offset` on, as far as the file goes. Returns the file's size, if it exists. */
  read(folder: string, name: string, offset: number, into: Bytes): Promise<number | undefined>;
  /** Replaces the function `readWithChecksum` below, where a store can do it faster. */
  readWithChecksum?(folder: string, name: string, into: Bytes): Promise<string | undefined>;
  /** Readers never see a partial file, unless the writer dies, which leaves it short. The folder must exist. */
  write(folder: string, name: string, bytes: Bytes): Promise<void>;
  /** Removes a file, or with no name the whole folder. A missing one is not an error. */
  remove(folder: string, name?: string): Promise<void>;
}

/** Fills `into` with a whole file. Returns its checksum, or undefined if it is unreadable or of another length. */
export async function readWithChecksum(
  store: Store,
  folder: string,
  name: string,
  into: Bytes,
): Promise<string | undefined> {
  if (store.readWithChecksum) return store.readWithChecksum(folder, name, into);
  const size = await store.read(folder, name, 0, into).catch(() => undefined);
  return size === into.length ? checksumOf(into) : undefined;
}
