/** Lists and deletes what is in the cache. Neither touches the network. */
import { ShaderLMError } from "../../error.ts";
import { ggufModelsIn } from "../gguf-names.ts";
import { fromRoot, type Location, parseLocation } from "../location.ts";
import { lengthOf } from "../ranges.ts";
import {
  type Contents,
  FILE_PART,
  type Identity,
  identityOf,
  isComplete,
  keysOf,
  namesOf,
  readContents,
} from "./format.ts";
import { isChosenBy } from "./gguf-folders.ts";
import type { Store } from "./store.ts";

interface ListedModel extends Omit<Identity, "tag"> {
  bytes: number;
  complete: boolean;
}

export async function listModels(openStore: () => Promise<Store>): Promise<ListedModel[]> {
  const entries = await withFolders(openStore, async (contents) => entriesOf(contents));
  return entries.flat().sort((a, b) => a.id.localeCompare(b.id));
}

/**
 * `name` is an id as it is listed, or anything else by which the model can be loaded. `only` narrows it. A repository
 * or a folder stands for all its GGUF models too.
 */
export async function deleteModel(
  openStore: () => Promise<Store>,
  name: string,
  only: Pick<Identity, "hubUrl" | "revision"> = {},
): Promise<void> {
  const place = parseLocation(name, { hubUrl: only.hubUrl });
  const wanted = identityOf(place);
  const ids = [name, wanted.id];
  await withFolders(openStore, async (contents, folder, store) => {
    const { records, started, pieces } = contents;
    const identities = [...records.values(), ...started.values()].filter(({ id, hubUrl }) => id ?? hubUrl);
    // If a record's id is damaged, the folder's name, a hash of the id, still identifies the model.
    const names = identities.flatMap(({ hubUrl }) => ids.map((id) => namesOf({ id, hubUrl })));
    const isOfRepository =
      identities.some(({ id = "" }) => ids.includes(id)) ||
      (await Promise.all(names)).some((each) => folder.startsWith(each.folder));
    const isNamed = (isOfRepository && !place.gguf) || (await holdsGguf(place, contents));
    const isOfHub = !only.hubUrl || identities.some(({ hubUrl }) => hubUrl === wanted.hubUrl);
    // Pieces with no record and no `started` file could never be listed, so any deletion removes them.
    if (identities.length === 0 && pieces.size > 0) await store.remove(folder);
    else if (isNamed && isOfHub) {
      if (only.revision === undefined) await store.remove(folder);
      else await deleteRevision(only.revision, { store, folder, contents });
    }
  });
}

/** Whether a folder holds the one GGUF model that `place` stands for. */
async function holdsGguf(place: Location, { records, started }: Contents): Promise<boolean> {
  const { gguf = "", ...root } = fromRoot(place);
  const isOwn = ({ id, tag }: Partial<Identity>) => tag && id === identityOf(root).id;
  for (const record of records.values()) if (isOwn(record) && (await isChosenBy(place, record))) return true;
  // An unfinished download has no listing, so its tag is compared with the given name and with that name's own tag.
  const tags = [gguf, ...ggufModelsIn([gguf]).flatMap(({ tag, paths }) => [tag, ...paths])];
  return [...records.values(), ...started.values()]
    .filter(isOwn)
    .some(({ tag }) => tags.some((each) => each.toLowerCase() === tag?.toLowerCase()));
}

async function deleteRevision(
  revision: string,
  { store, folder, contents }: { store: Store; folder: string; contents: Contents },
): Promise<void> {
  const { names, records, started } = contents;
  const own = await namesOf({ id: "", revision });
  const ownNames = [own.record, own.started].filter((name) => records.delete(name) || started.delete(name));
  if (ownNames.length === 0) return;
  if (records.size + started.size === 0) return store.remove(folder);

  // An unfinished download does not say which pieces are its own, so it keeps them all.
  const needed = keysOf(records.values());
  for (const name of started.size === 0 ? names : []) {
    const key = FILE_PART.exec(name)?.[1];
    if (key && !needed.has(key)) await store.remove(folder, name);
  }
  // The record goes last, so that a deletion that was cut is still listed, and can be repeated.
  for (const name of ownNames) await store.remove(folder, name);
}

async function withFolders<Result>(
  openStore: () => Promise<Store>,
  action: (contents: Contents, folder: string, store: Store) => Promise<Result>,
): Promise<Result[]> {
  // Where there is no store, nothing is cached.
  const store = await openStore().catch(() => undefined);
  if (!store) return [];
  try {
    const visit = async (folder: string) => action(await readContents(store, folder), folder, store);
    return await Promise.all((await store.list()).map(visit));
  } catch (cause) {
    throw new ShaderLMError("cache-failed", `The cache cannot be used: ${(cause as Error).message}.`, {
      cause,
    });
  }
}

function entriesOf(contents: Contents): ListedModel[] {
  const { pieces, records, started } = contents;
  const entry = ({ id, revision, hubUrl, tag }: Identity, keys: string[], complete: boolean) => {
    const bytes = lengthOf(keys.flatMap((key) => pieces.get(key) ?? []));
    const suffix = tag ? (hubUrl ? `:${tag}` : encodeURIComponent(tag)) : "";
    return { id: id + suffix, ...(hubUrl && { revision, hubUrl }), bytes, complete };
  };
  const recorded = keysOf(records.values());
  const loose = [...pieces.keys()].filter((key) => !recorded.has(key));
  return [
    ...[...records.values()].map((record) =>
      entry(record, [...keysOf([record])], isComplete(record, contents)),
    ),
    ...[...started.values()].flatMap(({ id, ...rest }) => (id ? entry({ id, ...rest }, loose, false) : [])),
  ];
}
