/** The public face of the download cache. A page fetches this file only when it is used. */
import { deleteModel, listModels } from "../loader/cache/catalog.ts";
import { openOpfsStore } from "../loader/cache/opfs-store.ts";
import { aBoolean, Fields } from "./fields.ts";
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
