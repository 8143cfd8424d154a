/** Finds, with no request, which of a repository's cached GGUF models a location stands for. */
import { chosenGguf } from "../gguf-choice.ts";
import { fromRoot, type Location } from "../location.ts";
import { identityOf, type ModelRecord, namesOf, readContents } from "./format.ts";
import type { Store } from "./store.ts";

/** The tag of the model that `place` chose when a record of it was written. */
export async function cachedTag(store: Store, place: Location): Promise<string | undefined> {
  const { revision, ...repository } = identityOf(fromRoot(place));
  const prefix = `${(await namesOf(repository)).folder}-`;
  for (const folder of (await store.list()).filter((name) => name.startsWith(prefix))) {
    for (const record of (await readContents(store, folder)).records.values()) {
      const isOfRevision = record.revision === revision || record.commit === revision;
      if (isOfRevision && (await isChosenBy(place, record))) return record.tag;
    }
  }
  return undefined;
}

/** Whether choosing a GGUF model for `place`, from the record's listing, gives the model that the record has stored. */
export async function isChosenBy(place: Location, { id, files }: ModelRecord): Promise<boolean> {
  // Hashes come with a listing. Without one, nothing says which model is the default.
  if (!place.gguf && !files.some(({ sha256 }) => sha256)) return false;
  const subfolder = place.kind === "hub" ? decodeURIComponent(place.subfolder) : "";
  const paths = files.flatMap(({ path }) => (path.startsWith(subfolder) ? path.slice(subfolder.length) : []));
  const model = await chosenGguf({ name: id, listDeep: async () => paths }, place.gguf).catch(
    () => undefined,
  );
  return !!model && files.some(({ path, stored }) => stored && path === subfolder + model.paths[0]);
}
