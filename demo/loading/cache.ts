/** The models that this browser has downloaded, in whole or in part. */

import { signal } from "@preact/signals";
import { type CachedModel, deleteCachedModel, listCachedModels } from "shaderlm";
import { explain } from "../faults/fault.ts";
import { notify } from "../ui/notices.tsx";

export const cachedModels = signal<CachedModel[]>([]);

export async function refreshCache(): Promise<void> {
  try {
    cachedModels.value = await listCachedModels({ unfinished: true });
  } catch (error) {
    notify(`Downloaded models could not be listed. ${explain(error).text}`);
  }
}

export async function deleteFromCache({ id, revision, hubUrl }: CachedModel): Promise<void> {
  await deleteCachedModel(id, { revision, hubUrl }).catch((error) =>
    notify(`${id} could not be deleted. ${explain(error).text}`),
  );
  await refreshCache();
}
