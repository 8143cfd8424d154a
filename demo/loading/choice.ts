/** The model that the visitor has pointed at, which is not yet a reason to download it. */

import { signal } from "@preact/signals";
import type { CachedModel } from "shaderlm";
import { SMALLEST, SUGGESTIONS } from "./suggestions.ts";

export interface Choice {
  /** A Hub id or a URL, or the name of the folder that `files` came from. */
  name: string;
  files?: File[];
  revision?: string;
  hubUrl?: string;
}

const PUBLIC_HUB = "https://huggingface.co";

const query = new URLSearchParams(location.search);
export const linkedModel = query.get("model") || undefined;
export const linkedHub = query.get("hub") || undefined;

export const chosen = signal<Choice>({ name: linkedModel ?? SMALLEST.id, hubUrl: linkedHub });
/** Held in memory alone. */
export const accessToken = signal("");
export const isPickerOpen = signal(false);

export function titleOf({ name }: Choice): string {
  const lastSegment = name
    .trim()
    // A title is saved and exported with each reply, and a signed URL has its secret in the query.
    .replace(/\?.*/, "")
    .replace(/\/(tree|blob|resolve)\/.*|\/+$/, "")
    .split("/")
    .at(-1);
  return SUGGESTIONS.find(({ id }) => id === name)?.title ?? (lastSegment || name);
}

const hubOf = (hubUrl = PUBLIC_HUB) => hubUrl.replace(/\/+$/, "");

/** Equal for two spellings of one model. */
export function keyOf({ name, revision = "main", hubUrl }: Choice): string {
  return [hubOf(hubUrl), name.trim(), revision].join(" ");
}

export function choiceOf({ id, revision, hubUrl = linkedHub }: CachedModel): Choice {
  return { name: id, revision, hubUrl: hubOf(hubUrl) === hubOf(linkedHub) ? linkedHub : hubUrl };
}

/** The arguments of `createEngine` and `inspectModel` that say where the model is. */
export function locate({ name, files, revision, hubUrl }: Choice) {
  if (files) return { source: files };
  return { source: name, options: { revision, hubUrl, accessToken: accessToken.value } };
}
