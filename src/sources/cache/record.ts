/** What the record of a finished load says of each file. */
import { covers, merged } from "../ranges.ts";
import type { Snapshot } from "../web-folder.ts";
import type { Entry } from "./entry.ts";
import { ENCODER_FILE, type ModelRecord, type RecordedFile } from "./format.ts";

/**
 * The files of the host's listing and those that the load has opened, by path. The ranges of the `earlier` record
 * stay: with another adapter, for one, that load read other files and tensors.
 */
export function filesToRecord(
  entries: readonly Entry[],
  listing: Snapshot["files"],
  earlier: ModelRecord | undefined,
): RecordedFile[] {
  const before = new Map(earlier?.files.map((file) => [file.path, file]));
  const storedBefore = (path: string, version: string) =>
    before.get(path)?.version === version ? before.get(path)?.stored : undefined;
  // Without a listing, only the record knows of the image processor's files.
  const files = new Map(listing ? [] : [...before].filter(([path]) => ENCODER_FILE.test(path)));
  for (const [path, { size, version, sha256 }] of listing ?? []) {
    files.set(path, { path, size, version, sha256, stored: storedBefore(path, version) });
  }
  for (const { path, size, version, sha256, file, used } of entries) {
    const kept = storedBefore(path, version)?.ranges.filter((range) => covers(file.pieces, [range])) ?? [];
    const stored = { key: file.key, ranges: merged([...used, ...kept]) };
    files.set(path, { path, size, version, sha256, stored });
  }
  return [...files.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}
