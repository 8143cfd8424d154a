/**
 * A model on the web. A Hub repository at one commit is just a folder URL, so all that is particular to
 * the Hub is here: finding that commit, sending the token, and reading the Hub's refusals.
 */

import { type ErrorCode, ShaderLMError } from "../error.ts";
import { type Location, parseLocation } from "./location.ts";
import type { Source } from "./source.ts";
import { openWebFolder, type WebFolder } from "./web-folder.ts";

export interface UrlSourceOptions {
  revision?: string;
  hubUrl?: string;
  /** Sent to the Hub's origin alone: `fetch` drops it when a redirect leads elsewhere. */
  accessToken?: string;
  /** Aborts the opening and every later read. */
  signal?: AbortSignal;
}

type Repository = Extract<Location, { kind: "hub" }>;

/** Opens a Hub id, a link to a Hub page, or a folder URL. Rejects unless a model is there. */
export async function openUrlSource(location: string, options: UrlSourceOptions = {}): Promise<Source> {
  const place = parseLocation(location, options);
  const folder = place.kind === "hub" ? await hubFolder(place, options) : plainFolder(place.url);
  return openWebFolder(folder, options.signal);
}

function plainFolder(url: URL): WebFolder {
  // The query may hold a signature, so it goes with every request and into no message.
  const name = url.origin + url.pathname;
  return {
    name,
    url,
    headers: {},
    // Object stores answer 403 for an absent file to those who may not list the bucket.
    absentStatuses: [403, 404],
    explain: ({ status }, path) =>
      status === 401 || status === 403
        ? new ShaderLMError("access-denied", `${name} refuses access to ${path} (HTTP ${status}).`)
        : undefined,
  };
}

async function hubFolder(repository: Repository, options: UrlSourceOptions): Promise<WebFolder> {
  const { hubUrl, id, subfolder } = repository;
  const token = options.accessToken?.trim();
  // Otherwise `fetch` would refuse it with an error that quotes it.
  if (token && !/^[!-~]+$/.test(token)) {
    throw new ShaderLMError("invalid-option", "accessToken holds characters that no token has.");
  }
  const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
  const revision = await pinRevision(repository, { headers, signal: options.signal });
  return {
    name: subfolder ? `${id}/${subfolder}` : id,
    url: new URL(`${id}/resolve/${encodeURIComponent(revision)}/${subfolder}`, hubUrl),
    headers,
    absentStatuses: [404],
    explain(response) {
      const refusal = hubRefusal(response, repository, Boolean(token));
      return refusal && new ShaderLMError(...refusal);
    },
  };
}

/**
 * The commit that a branch is at, so that a push during the download cannot mix two versions. A mirror
 * need not have this route, so a failure leaves the revision as it is and the first file reports the cause.
 */
async function pinRevision({ hubUrl, id, revision }: Repository, request: RequestInit): Promise<string> {
  const url = new URL(`api/models/${id}/revision/${encodeURIComponent(revision)}?expand=sha`, hubUrl);
  try {
    const { sha } = await (await fetch(url, request)).json();
    return /^[0-9a-f]{40}$/.test(sha) ? sha : revision;
  } catch {
    return revision;
  }
}

function hubRefusal(
  { status, headers }: Response,
  { hubUrl: { host }, id, revision }: Repository,
  hasToken: boolean,
): [ErrorCode, string] | undefined {
  const reason = headers.get("X-Error-Code");
  if (reason === "GatedRepo") {
    return ["access-denied", `${id} is gated: accept its terms on ${host} and pass your accessToken.`];
  }
  if (reason === "RevisionNotFound") return ["model-not-found", `${id} has no revision "${revision}".`];
  // To a visitor, the Hub does not tell a private repository from one that does not exist.
  if (reason === "RepoNotFound" || (status === 401 && !hasToken)) {
    const advice = hasToken
      ? "that this accessToken may read"
      : "that is public. A private one needs accessToken";
    return ["model-not-found", `${host} has no model ${id} ${advice}.`];
  }
  if (status === 401) return ["access-denied", `${host} does not accept the accessToken.`];
  if (status === 403) return ["access-denied", `${host} refuses access to ${id} (HTTP 403).`];
  return undefined;
}
