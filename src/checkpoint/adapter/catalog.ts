/** Applies an adapter's changes to its base's catalog. A change that matches no tensor there is refused. */
import { ShaderLMError } from "../../error.ts";
import { type Catalog, type CatalogEntry, weightOf } from "../../graph/scope.ts";
import type { Extent } from "../../graph/weight.ts";
import { badTensor, type Changes, type Named, type TrainedTokens, type Update } from "./changes.ts";
import { CLASSIFIER, EMBEDDING, HEAD, IMAGE_ENCODER, placeOf, plainName, TOKEN_TABLES } from "./names.ts";
import { overlap, suits, withTokens, withUpdates } from "./recipes.ts";
import { tiedTable } from "./tied-table.ts";

interface Adaptation {
  /** The names of the adapter and the base, for messages. */
  readonly adapter: string;
  readonly base: string;
  readonly changes: Changes;
  readonly isClassifier: boolean;
  /** False if the base's config says that its head is not its embedding. */
  readonly mayBeTied: boolean;
}

/** All that an adapter does to one tensor. */
interface Change {
  readonly saved?: Named;
  readonly tokens?: TrainedTokens;
  readonly updates: readonly Update[];
}

/** A tensor of the base. */
type Original = readonly [name: string, entry: CatalogEntry];

export function adaptCatalog(catalog: Catalog, adaptation: Adaptation): Catalog {
  const { changes, isClassifier } = adaptation;
  const { overwritten, copies, tokens, updates } = changes;
  const unused = new Set<{ tensor: string }>([
    ...[overwritten, copies, tokens].flatMap((each) => [...each.values()]),
    ...[...updates.values()].flat(),
  ]);
  const tied = adaptation.mayBeTied ? tiedTable(catalog) : undefined;

  function changeOf(plain: string): Change {
    const place = placeOf(plain);
    const shares = tied && (plain === EMBEDDING || plain === HEAD);
    // PEFT overwrites a tied table once for each of its names, the head last.
    const values = (shares ? [HEAD, EMBEDDING] : [plain]).map((name) => overwritten.get(name));
    const change = {
      saved: copies.get(plain) ?? values.find(Boolean),
      tokens: tokens.get(plain) ?? (shares && !copies.has(plain) ? tokens.get(EMBEDDING) : undefined),
      updates: updates.get(place.stack)?.filter((update) => overlap(update, place)) ?? [],
    };
    for (const each of [...values, ...tensorsOf(change)]) if (each) unused.delete(each);
    return change;
  }

  const adapted = new Map(catalog);
  const adapt = (name: string, original: Original) => {
    const change = changeOf(plainName(name));
    if (original[0] !== name || tensorsOf(change).length > 0)
      adapted.set(name, adaptEntry(name, original, change, adaptation));
  };
  for (const original of catalog) adapt(original[0], original);
  if (tied) {
    const [embedding = [], head = []] = [EMBEDDING, HEAD].map((name) => tensorsOf(changeOf(name)));
    const staysTied = embedding.length === head.length && embedding.every((each) => head.includes(each));
    if (!staysTied) adapt(tied.otherName, tied.original);
  }
  for (const [name, saved] of isClassifier ? [...overwritten, ...copies] : []) {
    if (CLASSIFIER.test(name) && !catalog.has(name)) adapt(name, [saved.tensor, saved]);
  }
  const [stray] = unused;
  if (stray) throw anotherBase(adaptation, stray, "belongs to no tensor");
  return adapted;
}

export const hasEncoder = (catalog: Catalog): boolean => [...catalog.keys()].some(isOfEncoder);

const isOfEncoder = (name: string) => IMAGE_ENCODER.test(plainName(name));

/** Adapts the image encoder, if there is one. An error is thrown only when the encoder is read, so chat still works. */
export function adaptEncoder(
  catalog: Catalog,
  { changes, ...names }: Pick<Adaptation, "adapter" | "base"> & { changes: Changes | ShaderLMError },
): Catalog {
  const encoder = new Map([...catalog].filter(([name]) => isOfEncoder(name)));
  if (encoder.size === 0) return catalog;
  try {
    if (changes instanceof ShaderLMError) throw changes;
    return new Map([
      ...catalog,
      ...adaptCatalog(encoder, { ...names, changes, isClassifier: false, mayBeTied: false }),
    ]);
  } catch (error) {
    const adapted = () => {
      throw error;
    };
    return new Map([
      ...catalog,
      ...[...encoder].map(([name, entry]) => [name, { ...entry, adapted }] as const),
    ]);
  }
}

const tensorsOf = ({ saved, tokens, updates }: Change): { tensor: string }[] =>
  [saved, tokens, ...updates].filter((each) => each !== undefined);

function anotherBase({ adapter, base }: Adaptation, tensor: { tensor: string }, problem: string) {
  return badTensor(adapter, tensor, `${problem} of ${base}. It seems to be trained on another base`);
}

function adaptEntry(name: string, original: Original, change: Change, adaptation: Adaptation): CatalogEntry {
  const { saved, tokens, updates } = change;
  const plain = plainName(name);
  const place = placeOf(plain);
  const mismatch = (tensor: { tensor: string }, own: readonly number[], shape: readonly number[]) =>
    anotherBase(adaptation, tensor, `is for a shape of [${own.join(", ")}], not the [${shape.join(", ")}]`);

  // Tokens and labels may be added. Other tensors are compared by size, since converters reshape vectors.
  const sizeOf = ({ shape }: CatalogEntry) =>
    shape.slice(TOKEN_TABLES.includes(plain) || CLASSIFIER.test(plain) ? 1 : 0).reduce((a, b) => a * b, 1);
  if (saved && original[1].dtype !== "quantized" && sizeOf(saved) !== sizeOf(original[1]))
    throw mismatch(saved, saved.shape, original[1].shape);

  const [tensor, entry]: Original = saved ? [saved.tensor, saved] : original;
  const [storedRows = 0, ...otherSizes] = entry.shape;
  const addedIds = new Set(tokens?.ids.filter((id) => id >= storedRows));
  if (tokens?.ids.some((id) => id >= storedRows + addedIds.size))
    throw anotherBase(adaptation, tokens, `leaves out some of the tokens that it adds to the ${storedRows}`);

  function adapted(extent: Extent, transposed: boolean) {
    const { experts, rows, columns } = extent;
    let weight = { ...weightOf(tensor, entry, { ...extent, rows: rows - addedIds.size }, transposed), rows };
    if (tokens && tokens.shape[1] !== columns)
      throw mismatch(tokens, tokens.shape, [tokens.ids.length, columns]);
    if (tokens) weight = withTokens(weight, tokens);
    const unsuited = updates.find((update) => columns === 1 || !suits(update, { ...extent, ...place }));
    if (unsuited) {
      const shapeOf = (each: Extent) => [
        ...(each.experts > 1 ? [each.experts] : []),
        each.rows,
        each.columns,
      ];
      throw mismatch(unsuited, shapeOf(unsuited), shapeOf({ experts, rows, columns }));
    }
    // Weights of one name share a buffer, and the other side of a tied table may be unchanged.
    return { ...withUpdates(weight, place, updates), name: `${name}[adapted]` };
  }
  const shape = addedIds.size > 0 ? [storedRows + addedIds.size, ...otherSizes] : entry.shape;
  return { dtype: entry.dtype, shape, recipe: entry.recipe, adapted };
}
