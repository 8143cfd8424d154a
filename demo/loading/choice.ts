/** The model that the visitor has selected. Selecting one downloads nothing. */

import { signal } from "@preact/signals";
import type { CachedModel } from "shaderlm";
import { bareAddress } from "./address.ts";
import { SMALLEST, SUGGESTIONS, type Suggestion } from "./suggestions.ts";

export interface Choice {
  /** A Hub id or a URL, or the name of the folder or file that `files` came from. */
  name: string;
  files?: File[];
  revision?: string;
  hubUrl?: string;
  /** The GGUF file that it stands for, as the engine tags it. Known once the model has been inspected. */
  tag?: string;
}

const PUBLIC_HUB = "https://huggingface.co";

const PUBLIC_HUB_PREFIX = /^(https?:\/\/)?(www\.)?(huggingface\.co|hf\.co)\//i;
/** `owner/name`, perhaps with a revision and a subfolder, as in `owner/name/tree/v2/small`. */
const HUB_PAGE =
  /^([^/]+(?:\/[^/]+)??)(?:\/(?:tree|blob|resolve|raw|commits?)\/(refs\/\w+\/[^/]+|[^/]+)(.*)|\/discussions.*)?$/;
/** The address of a file stands for its folder. */
const FILE_OR_SLASH = /\/([^/]*\.(json|safetensors|jinja|md))?$/;

/** `owner/name:Q4_K_M`. */
const TAGGED = /^([^/:]+\/[^/:]+)(?::|%3A)(.+)$/i;
const GGUF_ENDING = /(-\d{5}-of-\d{5})?\.gguf$/i;

const query = new URLSearchParams(location.search);
export const linkedModel = query.get("model") || undefined;
/** Stripped of secrets: the engine would not send a query or a password to a hub, but would store them in its cache. */
export const linkedHub = bareAddress(query.get("hub") ?? "") || undefined;

export const chosen = signal<Choice>({ name: linkedModel ?? SMALLEST.id, hubUrl: linkedHub });
/** Kept in memory only, never stored. */
export const accessToken = signal("");
export const isPickerOpen = signal(false);

export function suggestionFor(choice: Choice): Suggestion | undefined {
  const { path, gguf } = hubModelOf(choice) ?? {};
  return gguf ? undefined : SUGGESTIONS.find(({ id }) => id === path);
}

/** A model's title. It is saved and exported with each reply, so it must hold no secret of the address. */
export function titleOf(choice: Choice): string {
  if (choice.files) return titleWithTag(choice.name, choice.tag);
  const { path = "", gguf } = hubModelOf(choice) ?? {};
  if (gguf) return titleWithTag(path.split("/")[1] ?? path, gguf);
  const address = bareAddress(choice.name);
  if (GGUF_ENDING.test(address)) return withoutGgufEnding(decoded(address.replace(/.*\//, "")));
  const lastSegment = address
    .replace(/\/(tree|blob|resolve)\/.*|\/+$/, "")
    .split("/")
    .at(-1);
  return suggestionFor(choice)?.title ?? (lastSegment || address);
}

/** A tag is a quantization, which follows the name, or a file's path, which replaces it. */
function titleWithTag(name: string, tag = ""): string {
  if (GGUF_ENDING.test(tag)) return withoutGgufEnding(tag);
  return name.toUpperCase().endsWith(tag.toUpperCase()) ? name : `${name} ${tag}`;
}

export const withoutGgufEnding = (path: string) => path.replace(GGUF_ENDING, "");

/** Whether the name alone suggests GGUF files. */
export function looksLikeGguf(choice: Choice): boolean {
  return /gguf/i.test(choice.name) || hubModelOf(choice)?.gguf !== undefined;
}

function decoded(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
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
export function hubModelOf(choice: Choice): { path: string; revision: string; gguf?: string } | undefined {
  const page = folderOf(choice.name)
    .replace(`${hubOf(choice.hubUrl)}/`, "")
    .replace(PUBLIC_HUB_PREFIX, "");
  const [, untagged = page, typedTag] = TAGGED.exec(page) ?? [];
  const [, id, revision = "main", rest = ""] = HUB_PAGE.exec(untagged) ?? [];
  if (choice.files || !id) return undefined;
  const gguf = choice.tag ?? typedTag ?? (GGUF_ENDING.test(rest) ? decoded(rest.slice(1)) : undefined);
  return { path: gguf ? id : id + rest, revision: choice.revision ?? revision.replace(/%2F/gi, "/"), gguf };
}

/** A key that is equal for all spellings of one model. */
export function keyOf(choice: Choice): string {
  const model = hubModelOf(choice);
  if (!model) return decoded(folderOf(choice.name)).replace(GGUF_ENDING, ".gguf");
  const gguf = model.gguf ? [withoutGgufEnding(model.gguf).toUpperCase()] : [];
  return [hubOf(choice.hubUrl), model.path, model.revision, ...gguf].join(" ");
}

export function choiceOf({ id, revision, hubUrl = linkedHub }: CachedModel): Choice {
  return { name: id, revision, hubUrl: hubOf(hubUrl) === hubOf(linkedHub) ? linkedHub : hubUrl };
}

/** The arguments of `createEngine` and `inspectModel` that say where the model is. */
export function locate({ name, files, revision, hubUrl }: Choice) {
  if (files) return { source: files };
  return { source: name, options: { revision, hubUrl, accessToken: accessToken.value } };
}
