/** What an entry in the table of architectures says, and the config that follows from it. */
import type { Fields, Json } from "../../fields.ts";
import type { CatalogEntry } from "../../graph/scope.ts";
import type { GgufFile } from "./file.ts";

/** A tensor of the file, or a rearrangement of some. */
export type Entry = Required<Pick<CatalogEntry, "dtype" | "shape" | "recipe">>;

/** Reverses what the converter did to the tensor of this name. */
export type Undo = (entry: Entry, name: string) => Entry;

/**
 * From transformers' names to GGUF's. The name of a module stands for its `.weight` and its `.bias`. Null takes a
 * shared name away.
 */
export type Names = Readonly<Record<string, string | readonly [name: string, ...undo: Undo[]] | null>>;

export interface Translation {
  /** From config.json's keys to GGUF's, for numbers. The file must have each key, unless `config` has a default. */
  readonly keys: Readonly<Record<string, string>>;
  /** The rest of config.json. */
  readonly config: Json & { readonly model_type: string };
  readonly names: Names;
  /** The names within a layer: under `layerPrefix` in transformers, and under `blk` in GGUF. */
  readonly layerNames: Names;
  readonly layerPrefix: string;
  /** Whether the model gives hidden states in place of logits. */
  readonly isEncoder?: boolean;
  /** The names of a classifier's head, if the architecture can have one. */
  readonly classifierNames?: Names;
  /** Whether each query head is followed by a gate of its own size. */
  readonly gatesQueries?: boolean;
  /** Tensors that transformers does not read either. */
  isUnused?(name: string): boolean;
}

export type Translator = (file: GgufFile) => Translation;

type Changes = Partial<Omit<Translation, "config">> & { readonly config?: Json };

/** `base`, with each of its tables extended. */
export function extend(base: Translation, ...changes: Changes[]): Translation {
  const all: Changes[] = [base, ...changes];
  const merged = (table: keyof Changes) => Object.assign({}, ...all.map((each) => each[table]));
  return Object.assign({}, base, ...changes, {
    keys: merged("keys"),
    config: merged("config"),
    names: merged("names"),
    layerNames: merged("layerNames"),
  });
}

/** config.json, and the same as `fields` whose errors name GGUF's keys. */
export function configOf(file: GgufFile, { keys, config }: Translation): { values: Json; fields: Fields } {
  const values: Json = { ...config };
  for (const [name, key] of Object.entries(keys)) {
    // In a list, layers that lack the part have a zero. A layer of another size fails the check of its tensors.
    const value = file.isList(key) ? Math.max(...file.counts(key)) : file.positive(key);
    values[name] = value ?? (name in config ? config[name] : file.settings.positive(key));
  }
  return { values, fields: file.settings.withAliases(keys).with(values) };
}
