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
  /** Whether the host has shown that it sends only whole files, so that reads should keep to file order. */
  ignoresRange?(): boolean;
  /** False for bytes that the cache lacks while their host cannot be reached. */
  canRead?(path: string, start: number, end: number): Promise<boolean>;
  /** Frees what is held open between reads. Later reads still work. */
  close?(): void;
}

export type Bytes = Uint8Array<ArrayBuffer>;

/** The array that a read of `length` bytes fills. */
export function roomFor(length: number, into?: Bytes): Bytes {
  return into?.subarray(0, length) ?? new Uint8Array(length);
}
