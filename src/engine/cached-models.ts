/** The public functions of the download cache. A page fetches this file only when it is used. */

import { aBoolean, Fields } from "../fields.ts";
import { deleteModel, listModels } from "../sources/cache/catalog.ts";
import { openOpfsStore } from "../sources/cache/opfs-store.ts";
import type { CachedModel } from "./load-types.ts";

export async function listCached(options: unknown, openStore = openOpfsStore): Promise<CachedModel[]> {
  const fields = new Fields(options ?? {}, "the options", "invalid-option");
  const unfinished = fields.optional("unfinished", aBoolean);
  fields.refuseTheRest();
  return (await listModels(openStore)).filter(({ complete }) => complete || unfinished);
}

export function deleteCached(id: string, openStore = openOpfsStore): Promise<void> {
  return deleteModel(openStore, id);
}
