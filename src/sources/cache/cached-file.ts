/**
 * One version of one file, as pieces in the cache. A read takes what is there and downloads the gaps, in
 * requests short enough that little is lost when the page goes away.
 */
import type { Bytes } from "../source.ts";
import type { ModelFolder } from "./model-folder.ts";
import type { Range } from "./ranges.ts";

/** With DOWNLOADS_AT_ONCE, this bounds the bytes that are asked for but not yet stored: 25 MB. */
export const PIECE_BYTES = 4 * 2 ** 20;
const DOWNLOADS_AT_ONCE = 6;

interface Piece extends Range {
  /** The piece was cached before this load. */
  readonly isOld: boolean;
  /** Set while the piece is being downloaded and stored. */
  arriving?: Promise<void>;
}

export interface Downloader {
  readonly queue: Queue;
  fetch(range: Range, into?: Bytes): Promise<Bytes>;
  onStored(): void;
}

export class CachedFile {
  readonly key: string;
  readonly #folder: ModelFolder;
  readonly #downloader: Downloader;
  readonly #pieces: Set<Piece>;

  constructor(key: string, folder: ModelFolder, downloader: Downloader) {
    this.key = key;
    this.#folder = folder;
    this.#downloader = downloader;
    this.#pieces = new Set(folder.contents.pieces.get(key)?.map((range) => ({ ...range, isOld: true })));
  }

  get ranges(): Range[] {
    return [...this.#pieces];
  }

  /** Fills `into` with the bytes from `start` on. Returns how many of them were cached before this load. */
  async read(start: number, into: Bytes): Promise<number> {
    const parts = this.#split({ start, end: start + into.length }).map(async ({ piece, ...part }) => {
      const target = into.subarray(part.start - start, part.end - start);
      if (!piece) return this.#download(part, target).then(() => 0);
      await piece.arriving;
      if (await this.#readPiece(piece, part.start, target)) return piece.isOld ? target.length : 0;
      return this.read(part.start, target);
    });
    return (await Promise.all(parts)).reduce((sum, count) => sum + count, 0);
  }

  /** Fills `into` from the store alone, or returns false. */
  async readStored(start: number, into: Bytes): Promise<boolean> {
    const parts = this.#split({ start, end: start + into.length });
    if (parts.some(({ piece }) => !piece || piece.arriving)) return false;
    for (const { piece, ...part } of parts) {
      const target = into.subarray(part.start - start, part.end - start);
      if (!piece || !(await this.#readPiece(piece, part.start, target))) return false;
    }
    return true;
  }

  /** Downloads the missing parts of a range into the store, without returning them. */
  async fill(range: Range): Promise<void> {
    await Promise.all(this.#split(range).map(({ piece, ...part }) => piece ?? this.#download(part)));
  }

  /** Stores bytes that were downloaded already. */
  async add(start: number, bytes: Bytes): Promise<void> {
    const range = { start, end: start + bytes.length };
    if (this.#split(range).every(({ piece }) => piece)) return;
    await this.#arrive(range, () => this.#folder.writePiece(this.key, start, bytes));
  }

  async remove(): Promise<void> {
    for (const piece of this.#pieces) await this.#drop(piece);
  }

  /** Cuts a range into parts that each lie in one stored piece, or are a gap to download as one. */
  #split({ start, end }: Range): (Range & { piece: Piece | undefined })[] {
    const near = [...this.#pieces].filter((piece) => piece.start < end && piece.end > start);
    near.sort((a, b) => b.start - a.start);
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

  #download(range: Range, into?: Bytes): Promise<void> {
    const { queue, fetch } = this.#downloader;
    return this.#arrive(range, () =>
      queue.run(async () => this.#folder.writePiece(this.key, range.start, await fetch(range, into))),
    );
  }

  /** Registers the piece at once, so that an overlapping read waits for it and does not fetch it again. */
  #arrive(range: Range, store: () => Promise<boolean>): Promise<void> {
    const piece: Piece = { ...range, isOld: false };
    this.#pieces.add(piece);
    let isStored = false;
    piece.arriving = store()
      .then((stored) => {
        isStored = stored;
      })
      .finally(() => {
        piece.arriving = undefined;
        if (isStored) this.#downloader.onStored();
        else this.#pieces.delete(piece);
      });
    return piece.arriving;
  }

  async #readPiece(piece: Piece, start: number, into: Bytes): Promise<boolean> {
    if (this.#pieces.has(piece) && (await this.#folder.readPiece(this.key, piece, start, into))) return true;
    await this.#drop(piece);
    return false;
  }

  async #drop(piece: Piece): Promise<void> {
    if (this.#pieces.delete(piece)) await this.#folder.removePiece(this.key, piece);
  }
}

/** Runs downloads in the order in which they were asked for, a few at a time. */
export class Queue {
  #free = DOWNLOADS_AT_ONCE;
  readonly #waiting: (() => void)[] = [];

  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}
