/** The model that the visitor has pointed at, which is not yet a reason to download it. */

import { signal } from "@preact/signals";
import type { CachedModel } from "shaderlm";
import { bareAddress } from "./address.ts";
import { SMALLEST, SUGGESTIONS, type Suggestion } from "./suggestions.ts";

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
/** The engine sends a hub neither a query nor a password, but it would record them with each download. */
export const linkedHub = bareAddress(query.get("hub") ?? "") || undefined;

export const chosen = signal<Choice>({ name: linkedModel ?? SMALLEST.id, hubUrl: linkedHub });
/** Held in memory alone. */
export const accessToken = signal("");
export const isPickerOpen = signal(false);

export function suggestionFor({ name, files }: Choice): Suggestion | undefined {
  return files ? undefined : SUGGESTIONS.find(({ id }) => id === name.trim());
}

/** A title is saved and exported with each reply. */
export function titleOf(choice: Choice): string {
  if (choice.files) return choice.name;
  const address = bareAddress(choice.name);
  const lastSegment = address
    .replace(/\/(tree|blob|resolve)\/.*|\/+$/, "")
    .split("/")
    .at(-1);
  return suggestionFor(choice)?.title ?? (lastSegment || address);
}

/** What tells a model from its namesakes: a revision other than main, and a hub other than the page's. */
export function versionOf({ revision = "main", hubUrl }: Choice): string {
  const shortRevision = revision.replace(/^([0-9a-f]{7})[0-9a-f]{33}$/, "$1");
  const hub = bareAddress(hubOf(hubUrl)).replace(/^https?:\/\//, "");
  return [revision !== "main" && shortRevision, hubUrl !== linkedHub && hub].filter(Boolean).join(", ");
}

const hubOf = (hubUrl = PUBLIC_HUB) => hubUrl.replace(/\/+$/, "");

/** Equal for two spellings of one model. */
export function keyOf({ name, revision = "main", hubUrl }: Choice): string {
  return [hubOf(hubUrl), bareAddress(name), revision].join(" ");
}

export function choiceOf({ id, revision, hubUrl = linkedHub }: CachedModel): Choice {
  return { name: id, revision, hubUrl: hubOf(hubUrl) === hubOf(linkedHub) ? linkedHub : hubUrl };
}

/** The arguments of `createEngine` and `inspectModel` that say where the model is. */
export function locate({ name, files, revision, hubUrl }: Choice) {
  if (files) return { source: files };
  return { source: name, options: { revision, hubUrl, accessToken: accessToken.value } };
}
