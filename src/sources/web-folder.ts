/**
 * Reads the files under one URL. Weights come as Range requests, each streamed straight into the array that
 * is returned; a request that breaks is resumed at the byte where it stopped.
 */

import { ShaderLMError } from "../error.ts";
import { Body } from "./body.ts";
import { type Attempt, type Connection, RETRY_POLICIES, type RetryPolicy } from "./connection.ts";
import { invalidFile, MAX_SMALL_FILE_BYTES, refusePlaceholder, tooLarge } from "./invalid-file.ts";
import { sha256 } from "./sha256.ts";
import { type Bytes, roomFor, type Source } from "./source.ts";
import { WholeFileReader } from "./whole-file.ts";

export interface RemoteFile {
  size: number;
  /** Differs whenever the content does. */
  version: string;
  sha256?: string;
}

/** A folder's commit and its listing of files, if the host has them. */
export interface Snapshot {
  commit?: string;
  files?: ReadonlyMap<string, RemoteFile>;
}

export interface WebFolder extends Snapshot {
  name: string;
  /** Its path ends with a slash. Its query goes with every request. */
  url: URL;
  headers: Record<string, string>;
  /** The statuses by which this host says that it has no such file. */
  absentStatuses: readonly number[];
  /** The error for a refusal that has a special meaning on this host. */
  explain(response: Response, path: string): ShaderLMError | undefined;
}

export interface Remote extends Source, Snapshot {
  /** The size and the version of a file of weights. */
  describe(path: string): Promise<RemoteFile | undefined>;
  /** Fetches config.json. Every model has one, so a 403, a 404 or a web page is about the whole folder. */
  expectModel(policy: RetryPolicy): Promise<void>;
  ignoresRange(): boolean;
}

const CONFIG_FILE = "config.json";
const SAMPLES = 4;
const SAMPLE_BYTES = 256;

export function openWebFolder(folder: WebFolder, connection: Connection): Remote {
  const { name, commit, files } = folder;
  const probed = new Map<string, RemoteFile>();
  const known = (path: string) => files?.get(path) ?? probed.get(path);
  // A listing does not reach into subfolders.
  const isUnlisted = (path: string) => files && !files.has(path) && !path.includes("/");
  const failed = (message: string) => new ShaderLMError("download-failed", message);
  let ignoresRange = false;
  let config: Bytes | undefined;

  function run<Result>(path: string, work: (attempt: Attempt) => Promise<Result>, policy?: RetryPolicy) {
    return connection.run(`${path} of ${name}`, policy ?? RETRY_POLICIES.downloading, work);
  }

  function request(attempt: Attempt, path: string, options: { range?: string } & RequestInit = {}) {
    const url = new URL(folder.url);
    url.pathname += path.split("/").map(encodeURIComponent).join("/");
    const { range, ...init } = options;
    const headers = range ? { ...folder.headers, Range: `bytes=${range}` } : folder.headers;
    // A browser's HTTP cache would put the ranges of one URL in a queue, and must not keep a wrong body.
    return attempt.fetch(url, { ...init, headers, cache: range ? "no-store" : "no-cache" });
  }

  function expectFile(response: Response, path: string): Response {
    if (response.ok && !isWebPage(response)) return response;
    const explained = folder.explain(response, path);
    if (explained) throw explained;
    const { ok, status } = response;
    if (ok) throw new ShaderLMError("model-not-found", `${name} gives a web page in place of ${path}.`);
    if (status === 404) throw new ShaderLMError("model-not-found", `${name} has no ${path} (HTTP 404).`);
    throw failed(`Could not download ${path} of ${name}: HTTP ${status}.`);
  }

  function isAbsent(response: Response, path: string): boolean {
    if (files?.has(path)) return false;
    return folder.absentStatuses.includes(response.status) || (response.ok && isWebPage(response));
  }

  /** Two versions of a file must never be mixed. Without a commit, the validator and the size are compared. */
  async function requestWeights(attempt: Attempt, path: string, options: { range: string } & RequestInit) {
    const response = await request(attempt, path, options);
    const file = known(path);
    const version = commit ? undefined : validatorOf(response);
    const size = isRange(response) ? totalOf(response) : undefined;
    if (response.status !== 416) {
      expectFile(response, path);
      const differs = (size && size !== file?.size) || (version && version !== file?.version);
      if (!file || !differs) return response;
    }
    throw failed(`${path} of ${name} changed during the download. Load it again.`);
  }

  const wholeFiles = new WholeFileReader({
    run,
    request: (path, attempt, signal) => requestWeights(attempt, path, { range: "0-", signal }),
  });

  async function fetchFile(
    path: string,
    required: boolean,
    policy?: RetryPolicy,
  ): Promise<Bytes | undefined> {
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
    const bytes = await run(path, work, policy);
    if (!bytes || !listed) return bytes;
    refusePlaceholder(folder, path, bytes);
    if (bytes.length === listed.size && (!listed.sha256 || listed.sha256 === (await sha256(bytes))))
      return bytes;
    throw invalidFile(folder, path, "is not the file that the Hub lists: it was damaged on its way");
  }

  async function probe(path: string): Promise<RemoteFile | undefined> {
    if (known(path) || isUnlisted(path)) return known(path);
    const found = await run(path, async (attempt) => {
      // A one-byte range comes before HEAD, whose Content-Length may be that of a compressed body.
      const response = await request(attempt, path, { range: "0-0" });
      if (response.status === 416) return { size: 0, version: "empty" };
      if (isAbsent(response, path)) return undefined;
      ignoresRange ||= !isRange(expectFile(response, path));
      const version = commit ?? validatorOf(response) ?? "";
      if (ignoresRange) return { version };
      // CORS exposes Content-Range only if the host is set up to, but always exposes Content-Length.
      const size =
        totalOf(response) ??
        expectFile(await request(attempt, path, { method: "HEAD" }), path).headers.get("Content-Length");
      return { size: size === null ? undefined : Number(size), version };
    });
    if (found) probed.set(path, { ...found, size: found.size ?? (await wholeFiles.sizeOf(path)) });
    return known(path);
  }

  async function describe(path: string): Promise<RemoteFile | undefined> {
    const file = await probe(path);
    if (file?.version !== "") return file;
    // With neither ETag nor Last-Modified, samples of the content have to tell one version from another.
    if (ignoresRange) return { ...file, version: crypto.randomUUID() };
    const samples = Array.from({ length: SAMPLES }, async (_, index) => {
      const end = Math.ceil((file.size * (index + 1)) / SAMPLES);
      return sha256(await readRange(path, Math.max(0, end - SAMPLE_BYTES), end));
    });
    return { ...file, version: await sha256((await Promise.all(samples)).join()) };
  }

  async function readRange(path: string, start: number, end: number, into?: Bytes): Promise<Bytes> {
    const bytes = roomFor(end - start, into);
    let filled = 0;
    const fetchRest = async (attempt: Attempt) => {
      const from = start + filled;
      if (from === end) return;
      const response = await requestWeights(attempt, path, { range: `${from}-${end - 1}` });
      ignoresRange ||= !isRange(response);
      if (ignoresRange) return;
      const body = new Body(response.body, attempt.alive);
      const wrongBytes = () => failed(`${name} sent other bytes of ${path} than were asked for.`);
      if (response.headers.get("Content-Range")?.startsWith(`bytes ${from}-`) === false) throw wrongBytes();
      const count = await body.fill(bytes.subarray(filled), (landed) => {
        filled += landed;
        attempt.advance();
      });
      if (await body.take(1)) throw wrongBytes();
      if (count === 0) throw new Error("the answer was empty");
    };
    // A host may cap the length of a range, so an answer that is short but whole is no failure.
    while (filled < bytes.length && !ignoresRange) await run(path, fetchRest);
    if (filled < bytes.length) filled += await wholeFiles.read(path, start + filled, bytes.subarray(filled));
    if (filled < bytes.length) throw invalidFile(folder, path, `is cut short: it ends before byte ${end}`);
    return bytes;
  }

  return {
    name,
    commit,
    files,
    list: files && (async () => [...files.keys()]),
    readFile: async (path) =>
      isUnlisted(path) ? undefined : (path === CONFIG_FILE && config) || fetchFile(path, false),
    sizeOf: async (path) => (await probe(path))?.size,
    readRange,
    describe,
    async expectModel(policy) {
      if (!isUnlisted(CONFIG_FILE)) config = await fetchFile(CONFIG_FILE, true, policy);
    },
    ignoresRange: () => ignoresRange,
    close: wholeFiles.close,
  };
}

/** Development servers and hosts of single-page apps answer every unknown path with their index.html. */
function isWebPage(response: Response): boolean {
  return response.headers.get("Content-Type")?.startsWith("text/html") ?? false;
}

/** A range of a compressed body is of no use: it cannot be decompressed alone. */
function isRange({ status, headers }: Response): boolean {
  return status === 206 && (headers.get("Content-Encoding") ?? "identity") === "identity";
}

function totalOf({ headers }: Response): number | undefined {
  const total = headers.get("Content-Range")?.match(/\/(\d+)$/)?.[1];
  return total === undefined ? undefined : Number(total);
}

function validatorOf({ headers }: Response): string | undefined {
  return headers.get("ETag")?.replace(/^W\//, "") ?? headers.get("Last-Modified") ?? undefined;
}
