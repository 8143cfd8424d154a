import type { Json } from "../fields.ts";
import type { Catalog } from "../graph/scope.ts";
import type { Source } from "../sources/source.ts";
import type { TextFiles } from "../text/files.ts";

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

/** A model as transformers would save it, whatever its container. */
export interface ModelFiles {
  /** Holds the byte ranges that the checkpoint names. */
  readonly source: Source;
  /** Whether the checkpoint has GGUF's names and layouts, which only `catalogOf` turns into transformers'. */
  readonly isGguf?: boolean;
  /** config.json, the tokenizer and the rest, under transformers' names. */
  readonly files: TextFiles;
  /** Reads the tensors' headers. What the config shows to be unsupported is refused first. */
  readTensors(config: Json): Promise<Tensors>;
  /** A GGUF model's `mmproj` file, if there is one beside it. */
  readonly projector?: Projector;
}

export interface Projector {
  /** Whether this family's image encoder can be read. If not, `open` rejects with the reason. */
  readonly isSupported: boolean;
  /** The image encoder alone, with the multimodal config.json and the processor's files. It has the model's source. */
  open(): Promise<ModelFiles>;
}

export interface Tensors {
  readonly checkpoint: Checkpoint;
  /** What models read: the tensors of `checkpoint`, or of a copy that a task has renamed or thinned out. */
  catalogOf(checkpoint: Checkpoint): Catalog;
}
