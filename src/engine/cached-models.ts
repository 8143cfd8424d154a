/** The public functions of the download cache. A page fetches this file only when it is used. */

import { aBoolean, aString, Fields } from "../fields.ts";
import { deleteModel, listModels } from "../sources/cache/catalog.ts";
import { openOpfsStore } from "../sources/cache/opfs-store.ts";
import type { CachedModel } from "./load-types.ts";

export async function listCached(options: unknown, openStore = openOpfsStore): Promise<CachedModel[]> {
  const fields = new Fields(options ?? {}, "the options", "invalid-option");
  const unfinished = fields.optional("unfinished", aBoolean);
  fields.refuseTheRest();
  return (await listModels(openStore)).filter(({ complete }) => complete || unfinished);
}

/** `resolve` makes a relative URL absolute. */
export function deleteCached(
  id: string,
  options: unknown,
  { openStore = openOpfsStore, resolve = (url: string) => url },
): Promise<void> {
  // `ids.map(deleteCachedModel)` passes an index here.
  const fields = new Fields(
    typeof options === "number" ? {} : (options ?? {}),
    "the options",
    "invalid-option",
  );
  const [revision, hubUrl] = ["revision", "hubUrl"].map((key) => fields.optional(key, aString)?.trim());
  fields.refuseTheRest();
  return deleteModel(openStore, resolve(id), { revision, hubUrl: hubUrl && resolve(hubUrl) });
}
