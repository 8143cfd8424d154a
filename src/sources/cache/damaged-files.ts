/**
 * Handles files that fail their check, usually by discarding them. But a file may hold a cached text model beside a
 * newly fetched image encoder. The text model's pieces then stay, and are replaced only by bytes with which the whole
 * file has the right SHA-256.
 */
import { ShaderLMError } from "../../error.ts";
import { bytesHeld, gapsIn, lengthOf, type Range } from "../ranges.ts";
import { bytesWorthACheck, changedMeanwhile, wrongHash } from "../remote-file.ts";
import { type CreateSha256, hexadecimal } from "../sha256.ts";
import { type Bytes, haveSameBytes } from "../source.ts";
import type { Remote } from "../web-folder.ts";
import type { Piece } from "./cached-file.ts";
import { Checker } from "./checker.ts";
import type { Entry } from "./entry.ts";
import { checksumName, pieceName } from "./format.ts";
import type { ModelFolder } from "./model-folder.ts";
import { Prefetcher, spansOf } from "./prefetch.ts";
import type { Remedy } from "./recovery.ts";

/** Corrections wait in memory, and each is at most 4 MiB. */
const MAX_CORRECTIONS = 32;

interface Context {
  readonly remote: Remote;
  readonly folder: ModelFolder;
  readonly createSha256: CreateSha256;
  readonly signal?: AbortSignal;
  onRemedy(remedy: Remedy): void;
}

/** Rejects, unless this load has used none of the bytes that are discarded. */
export async function handleDamage(damaged: readonly Entry[], context: Context): Promise<void> {
  const { remote, folder, onRemedy } = context;
  remote.connection.hasFallback = false;
  const failure = ({ sha256, path }: Entry) => (sha256 ? wrongHash : changedMeanwhile)(remote.name, path);
  const textRanges = new Map(damaged.map((entry) => [entry, textRangesToKeep(entry, folder)]));

  const hasCopies = damaged.every(({ copies }) => copies.length > 0);
  const failed = hasCopies ? await failingWithCopies(damaged, context) : damaged;
  if (failed.length === 0) {
    onRemedy("read-copies");
    throw failure(damaged[0] as Entry);
  }

  const errors: ShaderLMError[] = [];
  for (const entry of failed) {
    const { file, used, path, sha256 } = entry;
    const text = textRanges.get(entry);
    const rest = file.pieces.filter((piece) => !text || bytesHeld([piece], text) === 0);
    const isNeeded = !text || !sha256 || bytesHeld(used, rest) > 0;
    if (text && sha256 && isNeeded && (await mend(entry, text, context).catch(() => false))) {
      onRemedy("fetch-discarded");
      const message = `The cached text weights in ${path} of ${remote.name} were damaged, and have been mended. Load the model again.`;
      errors.push(new ShaderLMError("download-failed", message));
      continue;
    }
    if (isNeeded) errors.push(failure(entry));
    if (isNeeded && rest.some(({ isOld }) => isOld)) onRemedy("fetch-discarded");
    await (text ? removePieces(file.key, rest, folder) : file.remove());
  }
  if (errors[0]) throw errors[0];
}

async function removePieces(key: string, pieces: readonly Piece[], folder: ModelFolder): Promise<void> {
  for (const piece of pieces) {
    await folder.remove(pieceName(key, piece));
    if (piece.checksum) await folder.remove(checksumName(key, piece, piece.checksum));
  }
}

/**
 * The cached text model's ranges in a damaged file, if they should be kept. With a SHA-256, they are kept if they were
 * too small a part for the text model's own load to hash the file. Without one, the file has changed on its host, and
 * they are kept unless this load has fetched some of them from the new version.
 */
function textRangesToKeep(entry: Entry, folder: ModelFolder): readonly Range[] | undefined {
  const { path, size, sha256, file, copies } = entry;
  const ranges = folder.completeRecord()?.files.find(({ stored }) => stored?.key === file.key)
    ?.stored?.ranges;
  if (!ranges) return undefined;
  const isKept = sha256
    ? lengthOf(gapsIn(size, [...ranges, ...copies])) > bytesWorthACheck(path, entry)
    : file.pieces.every((piece) => piece.isOld || bytesHeld([piece], ranges) === 0);
  return isKept ? ranges : undefined;
}

/** The copies may differ from their originals after all. This fetches them, and returns the files that still fail. */
async function failingWithCopies(damaged: readonly Entry[], context: Context): Promise<Entry[]> {
  const { remote, folder, createSha256, signal } = context;
  const prefetcher = new Prefetcher(remote);
  for (const { path, file, copies } of damaged)
    await Promise.all(spansOf(copies.splice(0), file).map((span) => prefetcher.fetch(path, file, span)));
  const hashed = damaged.filter(({ sha256 }) => sha256);
  const hashes = await new Checker(createSha256, signal).finish(hashed);
  signal?.throwIfAborted();
  const sound = hashed.filter((entry) => hashes.get(entry) === entry.sha256);
  for (const { file } of sound) await folder.seal(file.key, file.pieces, { isChecked: true });
  return damaged.filter((entry) => !sound.includes(entry));
}

/** Hashes the file with its `suspect` ranges fetched anew. If it then passes, stores what differed and returns true. */
async function mend(entry: Entry, suspect: readonly Range[], context: Context): Promise<boolean> {
  const { remote, folder, createSha256 } = context;
  const { path, size, file } = entry;
  const hash = await createSha256();
  const corrections: { piece: Piece; start: number; bytes: Bytes }[] = [];
  for (const { piece, start, end } of file.split({ start: 0, end: size })) {
    const stored = new Uint8Array(end - start);
    await file.read(start, stored);
    const isSuspect = bytesHeld([{ start, end }], suspect) > 0;
    const bytes = isSuspect ? await remote.readRange(path, start, end) : stored;
    if (piece && isSuspect && !haveSameBytes(bytes, stored)) corrections.push({ piece, start, bytes });
    if (corrections.length > MAX_CORRECTIONS) return false;
    hash.update(bytes);
  }
  if (hexadecimal(hash.digest()) !== entry.sha256) return false;
  for (const { piece, start, bytes } of corrections) {
    const whole = new Uint8Array(piece.end - piece.start);
    await file.read(piece.start, whole);
    whole.set(bytes, start - piece.start);
    await file.store(piece, whole);
  }
  return folder.isWritable;
}
