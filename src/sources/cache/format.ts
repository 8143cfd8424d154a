/**
 * Version 1 of the cache's format, which every later release must open. A model has one folder:
 *
 *     <file key>.<start>-<end>             a piece: those bytes of one version of one file
 *     <file key>.<start>-<end>.<checksum>  empty; written before its piece, or when a piece without one has been read
 *     <file key>.checked-<checksum>        empty; the pieces with these checksums passed the check that their host allows
 *     <revision key>.started.json          written before the first piece, and removed after the record
 *     <revision key>.json                  the record of a load that was complete and checked
 *
 * Names fully describe a piece, so there is no index that could disagree with the data, wherever a download is
 * interrupted. Each GGUF model of a repository is a model of its own, in the folder `<repository's folder>-<tag key>`.
 */
import type { Location } from "../location.ts";
import { covers, type Range } from "../ranges.ts";
import type { RemoteFile } from "../remote-file.ts";
import { sha256 } from "../sha256.ts";
import { checksumOf } from "./checksum.ts";
import type { Store } from "./store.ts";

/** The model that was asked for. It holds no access token, and no URL query, which may be a signature. */
export interface Identity {
  id: string;
  hubUrl?: string;
  revision?: string;
  /** Which GGUF model of the repository or folder it is. */
  tag?: string;
}

export interface RecordedFile extends RemoteFile {
  path: string;
  /** Absent for a file that the load did not need. */
  stored?: { key: string; ranges: Range[] };
}

export interface ModelRecord extends Identity {
  commit?: string;
  files: RecordedFile[];
}

export interface Contents {
  /** Every name in the folder. */
  names: Set<string>;
  /** By file key. */
  pieces: Map<string, Range[]>;
  /** By the piece's name. */
  checksums: Map<string, string>;
  /** By file name. */
  records: Map<string, ModelRecord>;
  /** Downloads that were cut, and what can be read of damaged records. By file name. */
  started: Map<string, Partial<Identity>>;
}

/** A name that belongs to a model's file. */
export const FILE_PART = /^([0-9a-f]{32})\.(?:checked-[0-9a-f]{16}|(\d+)-(\d+)(?:\.([0-9a-f]{16}))?)$/;
/** The files that only the image encoder reads. */
export const ENCODER_FILE = /processor_config|mmproj/i;
const RECORD_NAME = /^[0-9a-f]{32}(\.started)?\.json$/;

export function identityOf(place: Location): Identity {
  if (place.kind === "folder") return { id: place.url.origin + place.url.pathname };
  const { hubUrl, id, subfolder, revision } = place;
  return { id: subfolder ? `${hubUrl}${id}/tree/main/${subfolder}` : id, hubUrl: hubUrl.href, revision };
}

async function keyOf(...parts: (string | number)[]): Promise<string> {
  return (await sha256(parts.join("\n"))).slice(0, 32);
}

export async function namesOf({ id, hubUrl = "", revision = "", tag }: Identity) {
  const [folder, key] = await Promise.all([keyOf(id, hubUrl), keyOf(revision)]);
  return {
    folder: tag ? `${folder}-${await keyOf(tag)}` : folder,
    record: `${key}.json`,
    started: `${key}.started.json`,
  };
}

/** The key depends only on the file, so revisions share the files that they have in common. */
export function fileKey(path: string, { size, version }: RemoteFile): Promise<string> {
  return keyOf(path, size, version);
}

export function pieceName(key: string, { start, end }: Range): string {
  return `${key}.${start}-${end}`;
}

export function checksumName(key: string, piece: Range, checksum: string): string {
  return `${pieceName(key, piece)}.${checksum}`;
}

/** The mark's name is derived from the pieces' checksums, so it stops matching when any load stores other bytes. */
export function checkedName(key: string, checksumNames: readonly string[]): string {
  return `${key}.checked-${checksumOf(new TextEncoder().encode(checksumNames.toSorted().join()))}`;
}

export function isChecked(key: string, { names }: Contents): boolean {
  const isOfPiece = (name: string) =>
    name.startsWith(key) && FILE_PART.test(name) && names.has(name.slice(0, name.lastIndexOf(".")));
  return names.has(checkedName(key, [...names].filter(isOfPiece)));
}

/** Lists a model's folder. Files with names that this version does not know are ignored. */
export async function readContents(store: Store, folder: string): Promise<Contents> {
  const names = new Set(await store.list(folder));
  const contents: Contents = {
    names,
    pieces: new Map(),
    checksums: new Map(),
    records: new Map(),
    started: new Map(),
  };
  for (const name of names) {
    const [, key = "", start, end, checksum] = FILE_PART.exec(name) ?? [];
    const range = { start: Number(start), end: Number(end) };
    if (checksum) contents.checksums.set(pieceName(key, range), checksum);
    else if (end) contents.pieces.set(key, [...(contents.pieces.get(key) ?? []), range]);
    if (!RECORD_NAME.test(name)) continue;

    const text = await readText(store, folder, name);
    const record = await parseRecord(text, { folder, name }).catch(() => undefined);
    if (record) contents.records.set(name, record);
    else contents.started.set(name, identityIn(text));
  }
  return contents;
}

async function readText(store: Store, folder: string, name: string): Promise<string> {
  const bytes = new Uint8Array((await store.read(folder, name, 0, new Uint8Array())) ?? 0);
  await store.read(folder, name, 0, bytes);
  return new TextDecoder().decode(bytes);
}

/**
 * Detects a damaged record. Its file keys, its folder and its name all derive from its other fields, so it is rebuilt
 * from those and must give the same text.
 */
async function parseRecord(
  text: string,
  place: { folder: string; name: string },
): Promise<ModelRecord | undefined> {
  const { id, hubUrl, revision, tag, commit, files }: ModelRecord = JSON.parse(text);
  const rebuilt = files.map(async ({ path, size, version, sha256, stored }) => ({
    path: `${path}`,
    size: +size,
    version: `${version}`,
    sha256: sha256 && version,
    stored: stored && {
      key: await fileKey(path, { size, version }),
      ranges: stored.ranges.map(({ start, end }) => ({ start: +start, end: +end })),
    },
  }));
  const record = { id: `${id}`, hubUrl, revision, tag, commit, files: await Promise.all(rebuilt) };
  const names = await namesOf(record);
  const isInPlace = names.folder === place.folder && names.record === place.name;
  return isInPlace && JSON.stringify(record) === text ? record : undefined;
}

/** The fields of an identity that can still be read, whatever has happened to the JSON around them. */
function identityIn(text: string): Partial<Identity> {
  const field = (name: string) => new RegExp(`"${name}":"([^"]*)"`).exec(text)?.[1];
  return { id: field("id"), hubUrl: field("hubUrl"), revision: field("revision"), tag: field("tag") };
}

export function isComplete({ files }: ModelRecord, { pieces }: Contents): boolean {
  return files.every(({ stored }) => !stored || covers(pieces.get(stored.key) ?? [], stored.ranges));
}

export function keysOf(records: Iterable<ModelRecord>): Set<string> {
  return new Set([...records].flatMap(({ files }) => files.flatMap(({ stored }) => stored?.key ?? [])));
}
