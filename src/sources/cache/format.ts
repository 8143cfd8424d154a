/**
 * Version 1 of the cache's format, which every later release must open. A model has one folder:
 *
 *     <file key>.<start>-<end>     a piece: those bytes of one version of one file
 *     <revision key>.started.json  written before the first piece, and removed after the record
 *     <revision key>.json          the record of a load that was complete and checked
 *
 * A piece's name fully describes it, and the piece is valid if it has the length that the name implies. So
 * there is no index that could disagree with the data, wherever a download is interrupted.
 */
import type { Location } from "../location.ts";
import { sha256 } from "../sha256.ts";
import type { RemoteFile } from "../web-folder.ts";
import { covers, type Range } from "./ranges.ts";
import type { Store } from "./store.ts";

/** The model that was asked for. It holds no access token, and no URL query, which may be a signature. */
export interface Identity {
  id: string;
  hubUrl?: string;
  revision?: string;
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
  /** By file key. */
  pieces: Map<string, Range[]>;
  /** By file name. */
  records: Map<string, ModelRecord>;
  started: Map<string, Identity>;
}

const PIECE_NAME = /^([0-9a-f]{32})\.(\d+)-(\d+)$/;
const RECORD_NAME = /^[0-9a-f]{32}(\.started)?\.json$/;

export function identityOf(place: Location): Identity {
  if (place.kind === "folder") return { id: place.url.origin + place.url.pathname };
  const { hubUrl, id, subfolder, revision } = place;
  return { id: subfolder ? `${hubUrl}${id}/tree/main/${subfolder}` : id, hubUrl: hubUrl.href, revision };
}

async function keyOf(...parts: (string | number)[]): Promise<string> {
  return (await sha256(parts.join("\n"))).slice(0, 32);
}

export async function namesOf({ id, hubUrl = "", revision = "" }: Identity) {
  const [folder, key] = await Promise.all([keyOf(id, hubUrl), keyOf(revision)]);
  return { folder, record: `${key}.json`, started: `${key}.started.json` };
}

/** The key depends only on the file, so revisions share the files that they have in common. */
export function fileKey(path: string, { size, version }: RemoteFile): Promise<string> {
  return keyOf(path, size, version);
}

export function pieceName(key: string, { start, end }: Range): string {
  return `${key}.${start}-${end}`;
}

/** Lists a model's folder. Files with names that this version does not know are ignored. */
export async function readContents(store: Store, folder: string): Promise<Contents> {
  const contents: Contents = { pieces: new Map(), records: new Map(), started: new Map() };
  for (const name of await store.list(folder)) {
    const [, key, start, end] = PIECE_NAME.exec(name) ?? [];
    if (key) {
      const pieces = contents.pieces.get(key) ?? [];
      pieces.push({ start: Number(start), end: Number(end) });
      contents.pieces.set(key, pieces);
    }
    const record = RECORD_NAME.test(name) ? await readRecord(store, folder, name) : undefined;
    if (typeof record?.id !== "string") continue;
    if (name.includes("started")) contents.started.set(name, record);
    else if (Array.isArray(record.files)) contents.records.set(name, record);
  }
  return contents;
}

/** A record that was cut off as it was written counts as absent. */
async function readRecord(store: Store, folder: string, name: string): Promise<ModelRecord | undefined> {
  const bytes = new Uint8Array((await store.read(folder, name, 0, new Uint8Array())) ?? 0);
  await store.read(folder, name, 0, bytes);
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}

export function isComplete({ files }: ModelRecord, { pieces }: Contents): boolean {
  return files.every(({ stored }) => !stored || covers(pieces.get(stored.key) ?? [], stored.ranges));
}

export function keysOf(records: Iterable<ModelRecord>): Set<string> {
  return new Set([...records].flatMap(({ files }) => files.flatMap(({ stored }) => stored?.key ?? [])));
}
