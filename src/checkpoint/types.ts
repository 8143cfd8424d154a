/** Where one tensor's bytes are. `start` and `end` count from the beginning of the file. */
export interface StoredTensor {
  readonly file: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly start: number;
  readonly end: number;
}

/** Every tensor of a model by name, across all its shards. */
export type Checkpoint = ReadonlyMap<string, StoredTensor>;
