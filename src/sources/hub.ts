/**
 * A Hub repository at one commit is just a folder URL. All that is particular to the Hub is here: finding
 * that commit and its files, sending the token, and reading the Hub's refusals.
 */
import { type ErrorCode, ShaderLMError } from "../error.ts";
import type { Attempt, AttemptError, Connection } from "./connection.ts";
import type { Location } from "./location.ts";
import { type RemoteFile, SHA_1, SHA_256 } from "./remote-file.ts";
import type { Snapshot, WebFolder } from "./web-folder.ts";

type Repository = Extract<Location, { kind: "hub" }> & { accessToken?: string };

interface ModelInfo {
  sha?: string;
  siblings?: { rfilename: string }[];
}

interface TreeEntry {
  path: string;
  size?: number;
  oid?: string;
  lfs?: { oid?: string };
}

const NEXT_PAGE = /<([^>]+)>;\s*rel="next"/;

export function hubFolder(repository: Repository, snapshot: Snapshot): WebFolder {
  const { hubUrl, id, subfolder, revision } = repository;
  return {
    ...snapshot,
    gguf: repository.gguf,
    name: subfolder ? `${id}/${subfolder}` : id,
    url: new URL(`${id}/resolve/${encodeURIComponent(snapshot.commit ?? revision)}/${subfolder}`, hubUrl),
    headers: headersOf(repository),
    meansAbsent: (status) => status === 404,
    isHub: true,
    explain(response) {
      const refusal = hubRefusal(response, repository);
      return refusal && new ShaderLMError(...refusal);
    },
  };
}

/**
 * Resolves a revision to a commit, so that a push during the download cannot mix two versions, and lists its
 * files. Returns `known` itself if its commit is current. A mirror need not have these routes, so a refusal
 * leaves the snapshot empty, and the first file reports the cause. A route that keeps failing is an error.
 */
export async function readSnapshot(
  repository: Repository,
  { connection, known }: { connection: Connection; known?: Snapshot },
): Promise<Snapshot> {
  const { id, revision, subfolder } = repository;
  const isPinned = SHA_1.test(revision);
  if (isPinned && known?.commit === revision) return known;

  const subject = `the list of files of ${id}`;
  const ask = <Item>(route: string) =>
    connection.run(subject, (attempt) =>
      readPages<Item>(repository, route, attempt).catch((error) => {
        const isAbsent = (error as AttemptError).isCorsBlocked && !connection.isHub;
        if (isAbsent || error instanceof SyntaxError) return undefined;
        throw error;
      }),
    );
  const refusal = () =>
    new ShaderLMError("download-failed", `${repository.hubUrl.host} withholds ${subject}.`);

  const info = (
    await ask<ModelInfo>(`revision/${encodeURIComponent(revision)}?expand=sha&expand=siblings`)
  )?.[0];
  connection.isHub ||= !!info;
  const commit = isPinned ? revision : `${info?.sha}`.match(SHA_1)?.[0];
  if (!commit) {
    if (known?.commit) throw refusal();
    return {};
  }
  const knownFiles = [...(known?.files?.values() ?? [])];
  const hasHashes = knownFiles.some(({ sha256 }) => sha256);
  if (commit === known?.commit && hasHashes) return known;

  const path = decodeURIComponent(subfolder.slice(0, -1));
  const inFolder = (name: string) => `${name}`.slice(path ? path.length + 1 : 0);
  const entries = await ask<TreeEntry>(
    `tree/${commit}${path && `/${subfolder.slice(0, -1)}`}?recursive=true`,
  );
  const files = entries && new Map(entries.map((entry) => [inFolder(entry.path), fileOf(entry, commit)]));
  if (!files && hasHashes) throw refusal();
  if (!files && commit === known?.commit) return known;
  return { commit, files, mentioned: new Set(info?.siblings?.map(({ rfilename }) => inFolder(rfilename))) };
}

/** The objects on all pages of a route of the Hub's API, or undefined if it refuses. */
async function readPages<Item>(repository: Repository, route: string, attempt: Attempt) {
  const { hubUrl, id } = repository;
  const pages: (Item | Item[])[] = [];
  let url: string | undefined = `api/models/${id}/${route}`;
  while (url) {
    // The address of a further page comes from a header, and the token must not follow it elsewhere.
    const { pathname, search } = new URL(url, hubUrl);
    const request = { headers: headersOf(repository), cache: "no-store" } as const;
    const response = await attempt.fetch(Object.assign(new URL(hubUrl), { pathname, search }), request);
    if (!response.ok) return undefined;
    pages.push(await response.json());
    url = response.headers.get("Link")?.match(NEXT_PAGE)?.[1];
  }
  return pages.flat() as Item[];
}

function fileOf({ size, oid, lfs }: TreeEntry, commit: string): RemoteFile {
  // The Hub blanks the hashes of a gated repository for those who may not read it.
  const sha256 = lfs?.oid?.match(SHA_256)?.[0];
  return { size: Number(size), version: (lfs ? sha256 : oid?.match(SHA_1)?.[0]) ?? commit, sha256 };
}

/** The token goes to the Hub's origin alone: `fetch` drops it when a redirect leads elsewhere. */
function headersOf({ accessToken }: Repository): Record<string, string> {
  return accessToken ? { Authorization: `Bearer ${accessToken}` } : {};
}

function hubRefusal(
  { status, headers }: Response,
  { hubUrl: { host }, id, revision, accessToken }: Repository,
): [ErrorCode, string] | undefined {
  const reason = headers.get("X-Error-Code");
  if (reason === "GatedRepo") {
    return ["access-denied", `${id} is gated: accept its terms on ${host} and pass your accessToken.`];
  }
  if (reason === "RevisionNotFound") return ["model-not-found", `${id} has no revision "${revision}".`];
  // Without a token, the Hub does not tell a private repository from one that does not exist.
  if (reason === "RepoNotFound" || (status === 401 && !accessToken)) {
    const advice = accessToken
      ? "that this accessToken may read"
      : "that is public. A private one needs accessToken";
    return ["model-not-found", `${host} has no model ${id} ${advice}.`];
  }
  if (status === 401) return ["access-denied", `${host} does not accept the accessToken.`];
  if (status === 403) return ["access-denied", `${host} refuses access to ${id} (HTTP 403).`];
  return undefined;
}
