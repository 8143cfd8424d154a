/** The models that this browser has downloaded, in whole or in part. */

import { signal } from "@preact/signals";
import { type CachedModel, deleteCachedModel, listCachedModels } from "shaderlm";
import { explain } from "../faults/fault.ts";
import { remembered } from "../remembered.ts";
import { notify } from "../ui/notices.tsx";
import { type Choice, keyOf } from "./choice.ts";

export const cachedModels = signal<CachedModel[]>([]);

/** The cache does not say what a model is for, so dictation notes the keys of those that it downloads. */
const speechModels = remembered<Record<string, unknown>>("shaderlm-speech-models", {});

export const isSpeechModel = (choice: Choice) => speechModels.value[keyOf(choice)] === true;

export function markAsSpeechModel(choice: Choice): void {
  speechModels.value = { ...speechModels.value, [keyOf(choice)]: true };
}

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
