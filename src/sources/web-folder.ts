/** Reads the files under one URL: small ones whole, and weights by ranges. */

import { type LoadWarning, ShaderLMError } from "../error.ts";
import { Body } from "./body.ts";
import type { Attempt, Connection } from "./connection.ts";
import { GGUF_FILE, withGguf } from "./gguf-choice.ts";
import { invalidFile, MAX_SMALL_FILE_BYTES, refusePlaceholder, tooLarge } from "./invalid-file.ts";
import { isRange, RangeReader } from "./range-reader.ts";
import { changedMeanwhile, isContentOf, type RemoteFile } from "./remote-file.ts";
import { SignedUrls } from "./signed-urls.ts";
import { ADAPTER_CONFIG_FILE, type Bytes, roomFor, type Source } from "./source.ts";

/** A folder's commit and its listing of files, if the host has them. */
export interface Snapshot {
  commit?: string;
  files?: ReadonlyMap<string, RemoteFile>;
  /** The paths from a second route of the Hub's API, so that a damaged listing cannot hide a file. */
  mentioned?: ReadonlySet<string>;
}

export interface WebFolder extends Snapshot {
  name: string;
  /** Its path ends with a slash. Its query goes with every request. */
  url: URL;
  /** The tag or the path of the GGUF file that was asked for. */
  gguf?: string;
  headers: Record<string, string>;
  /** Whether this HTTP status means, on this host, that the file does not exist. */
  meansAbsent(status: number, path: string): boolean;
  /** A Hub lists hashes, and sends large files from another host, by signed URLs. */
  isHub: boolean;
  /** The error for a refusal that has a special meaning on this host. */
  explain(response: Response, path: string): ShaderLMError | undefined;
}

export interface Remote extends Source, Snapshot, Pick<RangeReader, "stream"> {
  readonly connection: Connection;
  /** The size and the version of a file of weights. */
  describe(path: string): Promise<RemoteFile | undefined>;
  /** Rejects unless the folder holds a model. It fetches a required file, so a 403 or 404 is about the whole folder. */
  expectModel(): Promise<void>;
  ignoresRange(): boolean;
  /** Warns, once for a load, that a file of the Hub is not checked against its hash. `reason` follows "since". */
  warnUnchecked(path: string, reason: string): void;
}

const CONFIG_FILE = "config.json";

export function openWebFolder(
  folder: WebFolder,
  { connection, onWarning }: { connection: Connection; onWarning?(warning: LoadWarning): void },
): Remote {
  const { name, commit, files, mentioned, gguf } = folder;
  const paths = files ? [...files.keys()] : mentioned?.size ? [...mentioned] : undefined;
  const probed = new Map<string, RemoteFile>();
  const known = (path: string) => files?.get(path) ?? probed.get(path);
  // The listings in some cache records do not reach into subfolders.
  const isUnlisted = (path: string) =>
    files && !files.has(path) && !mentioned?.has(path) && !path.includes("/");
  const signedUrls = new SignedUrls(folder.url.origin);
  let hasWarned = false;
  let config: Bytes | undefined;

  function run<Result>(path: string, work: (attempt: Attempt) => Promise<Result>) {
    return connection.run(`${path} of ${name}`, work);
  }

  async function request(attempt: Attempt, path: string, options: { range?: string } & RequestInit = {}) {
    const url = new URL(folder.url);
    url.pathname += path.split("/").map(encodeURIComponent).join("/");
    const { range, ...rest } = options;
    // A browser's HTTP cache would put the ranges of one URL in a queue, and must not keep a wrong body.
    const init: RequestInit = { ...rest, cache: range ? "no-store" : "no-cache" };
    const [credentials, rangeHeader] = [folder.headers, range ? { Range: `bytes=${range}` } : undefined];
    return folder.isHub
      ? signedUrls.fetch(attempt, url, { init, credentials, rangeHeader })
      : attempt.fetch(url, { ...init, headers: rangeHeader });
  }

  function expectFile(response: Response, path: string): Response {
    if (response.ok && !isWebPage(response)) return response;
    const explained = folder.explain(response, path);
    if (explained) throw explained;
    const { ok, status } = response;
    if (ok) throw new ShaderLMError("model-not-found", `${name} gives a web page in place of ${path}.`);
    if (status === 404) {
      const hint = path === CONFIG_FILE ? " If it holds GGUF files, link to one." : "";
      throw new ShaderLMError("model-not-found", `${name} has no ${path} (HTTP 404).${hint}`);
    }
    throw new ShaderLMError("download-failed", `Could not download ${path} of ${name}: HTTP ${status}.`);
  }

  function isAbsent(response: Response, path: string): boolean {
    if (files?.has(path)) return false;
    return folder.meansAbsent(response.status, path) || (response.ok && isWebPage(response));
  }

  /** Two versions of a file must never be mixed. Without a commit, the validator and the size are compared. */
  async function requestWeights(attempt: Attempt, path: string, options: { range: string } & RequestInit) {
    const response = await request(attempt, path, options);
    const file = known(path);
    const version = commit ? undefined : validatorOf(response);
    const size = isRange(response) ? totalOf(response) : undefined;
    if (response.status === 416) throw changedMeanwhile(name, path);
    expectFile(response, path);
    if (file && ((size && size !== file.size) || (version && version !== file.version))) {
      throw changedMeanwhile(name, path);
    }
    if (folder.isHub && !file?.sha256) warnUnchecked(path, `${folder.url.host} lists no SHA-256 for it`);
    return response;
  }

  function warnUnchecked(path: string, reason: string): void {
    const message = `Damage to the download of ${path} of ${name} would go unnoticed, since ${reason}.`;
    if (!hasWarned) onWarning?.({ code: "unchecked", message });
    hasWarned = true;
  }

  const ranges = new RangeReader({ name, connection, run, request: requestWeights });

  async function fetchFile(path: string, required: boolean): Promise<Bytes | undefined> {
    const listed = files?.get(path);
    const work = async (attempt: Attempt) => {
      const response = await request(attempt, path);
      if (!required && isAbsent(response, path)) return undefined;
      const { body, headers } = expectFile(response, path);
      const fits = Number(headers.get("Content-Length")) <= MAX_SMALL_FILE_BYTES;
      const bytes = fits && (await new Body(body, attempt.alive).rest(MAX_SMALL_FILE_BYTES));
      if (!bytes) throw tooLarge(folder, path);
      return bytes;
    };
    const bytes = await run(path, work);
    if (!bytes || !listed) return bytes;
    refusePlaceholder(folder, path, bytes);
    if (await isContentOf(listed, bytes, commit)) return bytes;
    throw invalidFile(folder, path, "is not the file that the Hub lists: it was damaged on its way");
  }

  /** A file's size and version, from the listing or from a request. The version is empty if the host states none. */
  async function probe(path: string): Promise<RemoteFile | undefined> {
    if (known(path) || isUnlisted(path)) return known(path);
    const found = await run(path, async (attempt) => {
      // A one-byte range comes before HEAD, whose Content-Length may be that of a compressed body.
      const response = await request(attempt, path, { range: "0-0" });
      if (response.status === 416) return { size: 0, version: "empty" };
      if (isAbsent(response, path)) return undefined;
      ranges.ignoresRange ||= !isRange(expectFile(response, path));
      const version = commit ?? validatorOf(response) ?? "";
      if (ranges.ignoresRange)
        return { version, size: GGUF_FILE.test(path) ? statedSize(response) : undefined };
      // CORS exposes Content-Range only if the host is set up to, but always exposes Content-Length.
      const size =
        totalOf(response) ??
        expectFile(await request(attempt, path, { method: "HEAD" }), path).headers.get("Content-Length");
      return { size: size === null ? undefined : Number(size), version };
    });
    if (found)
      probed.set(path, { ...found, size: found.size ?? (await (await ranges.wholeFiles()).sizeOf(path)) });
    return known(path);
  }

  async function describe(path: string): Promise<RemoteFile | undefined> {
    const file = await probe(path);
    if (file?.version !== "") return file;
    const { sampledVersion } = await import("./sampled-version.ts");
    return { ...file, version: await sampledVersion(remote, path, file.size) };
  }

  async function readRange(path: string, start: number, end: number, into?: Bytes): Promise<Bytes> {
    const buffer = roomFor(end - start, into);
    if (start < end) await ranges.stream(path, [{ start, end }], { buffer });
    return buffer;
  }

  async function expectModel(): Promise<void> {
    if (gguf) {
      // Without a listing, only a file can show that the repository is missing or closed.
      const path = GGUF_FILE.test(gguf) ? gguf : CONFIG_FILE;
      const ask = async (attempt: Attempt) =>
        folder.explain(await request(attempt, path, { range: "0-0" }), path);
      const refusal = !files && (await run(path, ask));
      if (refusal) throw refusal;
    } else if (!paths || paths.includes(CONFIG_FILE) || mentioned?.has(CONFIG_FILE)) {
      config = await fetchFile(CONFIG_FILE, true).catch(async (error) => {
        const mayBeAdapter = !paths && ["model-not-found", "access-denied"].includes(error.code);
        if (!mayBeAdapter || !(await fetchFile(ADAPTER_CONFIG_FILE, false))) throw error;
        return undefined;
      });
    }
  }

  const remote: Remote = {
    name,
    commit,
    files,
    connection,
    list: files && (async () => [...files.keys()].filter((path) => !path.includes("/"))),
    listDeep: paths && (async () => paths),
    readFile: async (path) =>
      isUnlisted(path) ? undefined : (path === CONFIG_FILE && config) || fetchFile(path, false),
    sizeOf: async (path) => (await probe(path))?.size,
    readRange,
    stream: (...what) => ranges.stream(...what),
    describe,
    warnUnchecked,
    placeOf: async () => "host",
    expectModel,
    ignoresRange: () => ranges.ignoresRange,
    close: ranges.close,
  };
  return withGguf(remote, gguf);
}

/** Development servers and hosts of single-page apps answer every unknown path with their index.html. */
function isWebPage(response: Response): boolean {
  return response.headers.get("Content-Type")?.startsWith("text/html") ?? false;
}

function totalOf({ headers }: Response): number | undefined {
  const total = headers.get("Content-Range")?.match(/\/(\d+)$/)?.[1];
  return total === undefined ? undefined : Number(total);
}

/** The length of a whole file, unless it came compressed. */
function statedSize({ headers }: Response): number | undefined {
  return (!headers.has("Content-Encoding") && Number(headers.get("Content-Length"))) || undefined;
}

function validatorOf({ headers }: Response): string | undefined {
  return headers.get("ETag")?.replace(/^W\//, "") ?? headers.get("Last-Modified") ?? undefined;
}
