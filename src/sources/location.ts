/**
 * Turns what a user types or pastes into the place where a model's files are: a repository on a Hub,
 * or a folder on any web server. Any page of a repository, and any file of a folder, stands for it.
 * Only a GGUF file stands for itself.
 */

import { ShaderLMError } from "../error.ts";
import { GGUF_FILE } from "./gguf-choice.ts";

export type Location = {
  /** The tag or the path of a GGUF file, not percent-encoded. */
  gguf?: string;
} & (
  | {
      kind: "hub";
      /** Ends with a slash. */
      hubUrl: URL;
      id: string;
      revision: string;
      /** Empty or ending with a slash, and percent-encoded. */
      subfolder: string;
    }
  | {
      kind: "folder";
      /** Its path ends with a slash. */
      url: URL;
    }
);

export const PUBLIC_HUB = "https://huggingface.co/";
const PUBLIC_HUB_PREFIX = /^(https?:\/\/)?(www\.)?(huggingface\.co|hf\.co)\//i;
export const HUB_ID = /^(\w[\w.-]*\/)?\w[\w.-]*$/;
/** owner/name, then perhaps one of the Hub's routes that name a revision, which may be a pull request. */
const HUB_PAGE =
  /^(?<id>[^/]+(\/[^/]+)??)(\/(?<route>tree|blob|resolve|raw|commits?)\/(?<revision>refs\/\w+\/[^/]+|[^/]+)(\/(?<path>.*))?|\/discussions(\/.*)?|\/)?$/;
/** A folder's name may have a dot too, so a file is known by the extensions that a model's folder holds. */
const FILE_NAME =
  /[^/]*\.(json|safetensors|jinja|onnx)$|(?<![^/])(README\.md|LICENSE|(merges|vocab)\.txt|pytorch_model[^/]*\.bin|tokenizer\.model)$/;
/** owner/name:tag, as llama.cpp and ollama spell it. */
const TAGGED = /^([^/:]+\/[^/:]+)(?::|%3A)(.+)$/i;

export function parseLocation(typed: string, options: { revision?: string; hubUrl?: string }): Location {
  const text = typed.trim();
  const hubUrl = asFolder(parseUrl(options.hubUrl ?? PUBLIC_HUB, "hubUrl"));
  // A link to the public Hub names a repository. Where it is fetched from is still `hubUrl`.
  const link = text.replace(PUBLIC_HUB_PREFIX, () => hubUrl.href);

  if (!link.includes("://")) {
    const [, id = link.replace(/\/$/, ""), gguf] = TAGGED.exec(link) ?? [];
    if (!HUB_ID.test(id)) throw notAModel(typed);
    return { kind: "hub", hubUrl, id, revision: options.revision ?? "main", subfolder: "", gguf };
  }

  const url = parseUrl(link, "The model's address");
  const onHub = url.origin === hubUrl.origin && url.pathname.startsWith(hubUrl.pathname);
  const address = url.pathname.slice(hubUrl.pathname.length);
  const [, untagged = address, tag] = TAGGED.exec(address) ?? [];
  const page = onHub ? HUB_PAGE.exec(untagged)?.groups : undefined;
  if (page?.id && HUB_ID.test(page.id)) {
    const named = tag ?? (GGUF_FILE.test(page.path ?? "") ? page.path : undefined);
    // A click on a quantisation in a model's page puts its file in the query.
    const gguf = named
      ? decoded(named, typed)
      : url.searchParams.get("show_file_info")?.match(/.*\.gguf$/i)?.[0];
    const path = gguf ? "" : (page.path ?? "").replace(page.route === "blob" ? /[^/]*$/ : FILE_NAME, "");
    // Refuses a malformed percent escape now, since the subfolder is decoded later.
    decoded(path, typed);
    return {
      kind: "hub",
      hubUrl,
      id: page.id,
      revision: options.revision ?? page.revision?.replace(/%2F/gi, "/") ?? "main",
      subfolder: path.replace(/([^/])$/, "$1/"),
      gguf,
    };
  }
  if (PUBLIC_HUB_PREFIX.test(text)) throw notAModel(typed);
  if (options.revision !== undefined) {
    throw new ShaderLMError("invalid-option", "A folder URL has no revisions: leave out `revision`.");
  }
  const file = url.pathname.replace(/.*\//, "");
  if (file.endsWith(".onnx")) {
    const message = `${file} holds ONNX weights. Only safetensors and GGUF weights can be loaded.`;
    throw new ShaderLMError("model-not-found", message);
  }
  const gguf = GGUF_FILE.test(file) ? decoded(file, typed) : undefined;
  url.pathname = url.pathname.replace(gguf ? /[^/]*$/ : FILE_NAME, "");
  return { kind: "folder", url: asFolder(url), gguf };
}

/** A subfolder's GGUF model as its repository names it, so that every link to it shares one cache entry. */
export function fromRoot(place: Location): Location {
  if (place.kind === "folder" || !place.subfolder) return place;
  return { ...place, subfolder: "", gguf: decodeURIComponent(place.subfolder) };
}

function parseUrl(text: string, role: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new ShaderLMError("invalid-option", `${role} must be an http or https URL, not "${text}".`);
}

function decoded(path: string, typed: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    throw notAModel(typed);
  }
}

function asFolder(url: URL): URL {
  if (!url.pathname.endsWith("/")) url.pathname += "/";
  url.hash = "";
  return url;
}

function notAModel(typed: string): ShaderLMError {
  return new ShaderLMError(
    "invalid-option",
    `"${typed}" is neither a model's Hub id (owner/name, or owner/name:Q4_K_M for GGUF) nor the URL of a model.`,
  );
}
