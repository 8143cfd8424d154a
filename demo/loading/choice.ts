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

const PUBLIC_HUB_PREFIX = /^(https?:\/\/)?(www\.)?(huggingface\.co|hf\.co)\//i;
/** `owner/name`, perhaps with a revision and a subfolder, as in `owner/name/tree/v2/small`. */
const HUB_PAGE =
  /^([^/]+(?:\/[^/]+)??)(?:\/(?:tree|blob|resolve|raw|commits?)\/(refs\/\w+\/[^/]+|[^/]+)(.*)|\/discussions.*)?$/;
/** The address of a file stands for its folder. */
const FILE_OR_SLASH = /\/([^/]*\.(json|safetensors|jinja|md))?$/;

const query = new URLSearchParams(location.search);
export const linkedModel = query.get("model") || undefined;
/** The engine sends a hub neither a query nor a password, but it would record them with each download. */
export const linkedHub = bareAddress(query.get("hub") ?? "") || undefined;

export const chosen = signal<Choice>({ name: linkedModel ?? SMALLEST.id, hubUrl: linkedHub });
/** Held in memory alone. */
export const accessToken = signal("");
export const isPickerOpen = signal(false);

export function suggestionFor(choice: Choice): Suggestion | undefined {
  const path = hubModelOf(choice)?.path;
  return SUGGESTIONS.find(({ id }) => id === path);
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

const folderOf = (name: string) => bareAddress(name).replace(FILE_OR_SLASH, "");

/** Reads an id, or the address of a page on the Hub. Returns nothing for picked files, or a folder on another host. */
export function hubModelOf(choice: Choice): { path: string; revision: string } | undefined {
  const page = folderOf(choice.name)
    .replace(`${hubOf(choice.hubUrl)}/`, "")
    .replace(PUBLIC_HUB_PREFIX, "");
  const [, id, revision = "main", subfolder = ""] = HUB_PAGE.exec(page) ?? [];
  if (choice.files || !id) return undefined;
  return { path: id + subfolder, revision: choice.revision ?? revision.replace(/%2F/gi, "/") };
}

/** Equal for two spellings of one model. */
export function keyOf(choice: Choice): string {
  const model = hubModelOf(choice);
  return model ? [hubOf(choice.hubUrl), model.path, model.revision].join(" ") : folderOf(choice.name);
}

export function choiceOf({ id, revision, hubUrl = linkedHub }: CachedModel): Choice {
  return { name: id, revision, hubUrl: hubOf(hubUrl) === hubOf(linkedHub) ? linkedHub : hubUrl };
}

/** The arguments of `createEngine` and `inspectModel` that say where the model is. */
export function locate({ name, files, revision, hubUrl }: Choice) {
  if (files) return { source: files };
  return { source: name, options: { revision, hubUrl, accessToken: accessToken.value } };
}
