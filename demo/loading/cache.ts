/** The models that this browser has downloaded, in whole or in part. */

import { signal } from "@preact/signals";
import { type CachedModel, deleteCachedModel, listCachedModels } from "shaderlm";
import { notify } from "../ui/notices.tsx";
import { messageOf } from "../wording.ts";

export const cachedModels = signal<CachedModel[]>([]);

export async function refreshCache(): Promise<void> {
  try {
    cachedModels.value = await listCachedModels({ unfinished: true });
  } catch (error) {
    notify(`Downloaded models could not be listed. ${messageOf(error)}`);
  }
}

export async function deleteFromCache(id: string): Promise<void> {
  await deleteCachedModel(id).catch((error) => notify(`${id} could not be deleted. ${messageOf(error)}`));
  await refreshCache();
}
