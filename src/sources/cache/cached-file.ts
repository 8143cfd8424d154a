/**
 * One version of one file, as pieces in the cache. A read uses the pieces that match their checksums, and downloads
 * the rest. Until `keep` is called, what is downloaded stays in memory.
 */
import { ShaderLMError } from "../../error.ts";
import type { Range } from "../ranges.ts";
import type { Bytes } from "../source.ts";
import { checksumOf } from "./checksum.ts";
import { isChecked, pieceName } from "./format.ts";
import type { ModelFolder } from "./model-folder.ts";

/** The most that a download holds in memory, and so loses when the page goes away. */
export const PIECE_BYTES = 4 * 2 ** 20;

export interface Piece extends Range {
  /** Its bytes were cached before this load. */
  isOld?: boolean;
  /** Unknown for a piece that was stored without one, until it is read. */
  checksum?: string;
  /** Set once this load has stored the piece or checked its checksum, so that a read of a part need not read it all. */
  isSound?: boolean;
  /** Set while the piece is being downloaded and stored. */
  arriving?: Promise<unknown>;
  /** The content of a piece that is not stored yet. */
  held?: Bytes;
}

export interface Origin {
  /** The file and its model, for messages. */
  readonly subject: string;
  fetch(range: Range, into?: Bytes): Promise<Bytes>;
  onStored(): void;
}

export class CachedFile {
  readonly key: string;
  /** Whether every piece that has been read or stored was there when the file passed its check. */
  isChecked: boolean;
  readonly #folder: ModelFolder;
  readonly #origin: Origin;
  readonly #pieces: Set<Piece>;
  /** Stored pieces that reads bypass. `keep` deletes them, once their replacements are validated. */
  readonly #setAside: Piece[] = [];
  #isKept = false;

  constructor(key: string, folder: ModelFolder, origin: Origin) {
    const { pieces, checksums } = folder.contents;
    this.key = key;
    this.isChecked = isChecked(key, folder.contents);
    this.#folder = folder;
    this.#origin = origin;
    const old = (range: Range) => ({ ...range, isOld: true, checksum: checksums.get(pieceName(key, range)) });
    this.#pieces = new Set(pieces.get(key)?.map(old));
  }

  get pieces(): Piece[] {
    return [...this.#pieces];
  }

  /** Fills `into` with the bytes from `start` on. Returns how many of them were cached before this load. */
  async read(start: number, into: Bytes): Promise<number> {
    const parts = this.split({ start, end: start + into.length }).map(async ({ piece, ...part }) => {
      const target = into.subarray(part.start - start, part.end - start);
      if (!piece) {
        await this.expect(part, (gap) => this.#download(gap, target)).arriving;
        return 0;
      }
      await piece.arriving;
      if (await this.#readPiece(piece, part.start, target)) return piece.isOld ? target.length : 0;
      if (piece.arriving || !this.#pieces.has(piece)) return this.read(part.start, target);
      // A damaged piece is fetched again with the same bounds, so that its old checksum can check the new copy.
      const bytes = new Uint8Array(piece.end - piece.start);
      await this.#whileArriving(piece, this.#download(piece, bytes));
      target.set(bytes.subarray(part.start - piece.start, part.end - piece.start));
      return 0;
    });
    return (await Promise.all(parts)).reduce((sum, count) => sum + count, 0);
  }

  /** Fills `into` from the pieces that are there now, or returns false. */
  async readStored(start: number, into: Bytes): Promise<boolean> {
    for (const { piece, ...part } of this.split({ start, end: start + into.length })) {
      const target = into.subarray(part.start - start, part.end - start);
      if (!piece || piece.arriving || !(await this.#readPiece(piece, part.start, target))) return false;
    }
    return true;
  }

  /** Takes bytes that were downloaded already, in place of any pieces that overlap them. */
  hold(start: number, held: Bytes): void {
    const range = { start, end: start + held.length };
    this.setAside(range);
    this.#pieces.add({ ...range, held });
  }

  /** Makes reads of a range go to the host. */
  setAside(range: Range): void {
    for (const piece of this.#near(range))
      if (piece.isOld && this.#pieces.delete(piece)) this.#setAside.push(piece);
  }

  /** Stores what is held in memory, and from now on all that is downloaded. */
  async keep(): Promise<void> {
    this.#isKept = true;
    for (const piece of this.#setAside.splice(0)) await this.#folder.remove(pieceName(this.key, piece));
    await Promise.all(this.pieces.map((piece) => piece.held && this.store(piece, piece.held)));
  }

  /** Registers a piece before it is downloaded, so that a read waits for it and does not fetch it again. */
  expect(range: Range, arrive: (piece: Piece) => Promise<unknown>): Piece {
    const piece: Piece = { start: range.start, end: range.end };
    this.#pieces.add(piece);
    const arrival = arrive(piece).finally(() => {
      if (!piece.isSound && !piece.held) this.#pieces.delete(piece);
    });
    this.#whileArriving(piece, arrival).catch(() => {});
    return piece;
  }

  /** Makes the next read of each piece compute its checksum again. */
  forgetChecks(): void {
    for (const piece of this.#pieces) if (!piece.arriving) piece.isSound = false;
  }

  /** False if the store did not take the piece. */
  async store(piece: Piece, bytes: Bytes): Promise<boolean> {
    const checksum = checksumOf(bytes);
    if (checksum !== piece.checksum) this.isChecked = false;
    piece.checksum = checksum;
    piece.isSound = await this.#folder.writePiece(this.key, { ...piece, checksum }, bytes);
    if (piece.isSound) piece.held = undefined;
    return piece.isSound;
  }

  async remove(): Promise<void> {
    this.isChecked = false;
    for (const piece of this.#pieces) await this.#folder.remove(pieceName(this.key, piece));
    this.#pieces.clear();
  }

  /** Cuts a range into parts that each lie in one piece, or are a gap of at most a piece's size. */
  split({ start, end }: Range): (Range & { piece: Piece | undefined })[] {
    const near = this.#near({ start, end }).sort((a, b) => b.start - a.start || b.end - a.end);
    const parts = [];
    for (let position = start; position < end; ) {
      while ((near.at(-1)?.end ?? Infinity) <= position) near.pop();
      const next = near.at(-1);
      const piece = next && next.start <= position ? next : undefined;
      const stop = Math.min(end, piece?.end ?? Math.min(position + PIECE_BYTES, next?.start ?? end));
      parts.push({ start: position, end: stop, piece });
      position = stop;
    }
    return parts;
  }

  #near({ start, end }: Range): Piece[] {
    return this.pieces.filter((piece) => piece.start < end && piece.end > start);
  }

  #whileArriving(piece: Piece, arrival: Promise<unknown>): Promise<unknown> {
    piece.arriving = arrival.finally(() => {
      piece.arriving = undefined;
      if (piece.isSound) this.#origin.onStored();
    });
    return piece.arriving;
  }

  async #download(piece: Piece, into: Bytes): Promise<void> {
    const bytes = await this.#origin.fetch(piece, into);
    // A file that is not stored gets no SHA-256 check, so the piece's old checksum is the only one.
    if (!this.#folder.isWritable && piece.checksum && piece.checksum !== checksumOf(bytes)) {
      const message = `${this.#origin.subject} was damaged on its way. Load it again.`;
      throw new ShaderLMError("download-failed", message);
    }
    piece.isOld = false;
    if (this.#isKept) await this.store(piece, bytes);
    else piece.held = bytes.slice();
  }

  async #readPiece(piece: Piece, start: number, into: Bytes): Promise<boolean> {
    if (!this.#pieces.has(piece)) return false;
    const isPart = into.length < piece.end - piece.start;
    if (isPart && piece.isSound) return this.#folder.readPiece(this.key, piece, start, into);

    let bytes = piece.held;
    if (!bytes) {
      bytes = isPart ? new Uint8Array(piece.end - piece.start) : into;
      const checksum = await this.#folder.readWholePiece(this.key, piece, bytes);
      if (!checksum) return false;
      if (!piece.checksum) this.isChecked = false;
      piece.checksum ??= checksum;
      piece.isSound = checksum === piece.checksum;
      if (!piece.isSound) return false;
    }
    if (bytes !== into) into.set(bytes.subarray(start - piece.start, start - piece.start + into.length));
    return true;
  }
}
