/**
 * Reads the files under one URL. Weights come as Range requests, each streamed straight into the array
 * that is returned; a request that breaks is taken up again at the byte where it stopped.
 */

import { ShaderLMError } from "../error.ts";
import type { Source } from "./source.ts";

export interface WebFolder {
  name: string;
  /** Its path ends with a slash. Its query goes with every request. */
  url: URL;
  headers: Record<string, string>;
  /** The statuses by which this host says that it has no such file. */
  absentStatuses: readonly number[];
  /** The error for a refusal that this host gives a meaning to. */
  explain(response: Response, path: string): ShaderLMError | undefined;
}

const RETRY_DELAYS_MS = [100, 500, 2000];

export async function openWebFolder(folder: WebFolder, signal?: AbortSignal): Promise<Source> {
  const { name } = folder;

  function request(path: string, options: { method?: string; range?: string } = {}): Promise<Response> {
    const url = new URL(folder.url);
    url.pathname += path.split("/").map(encodeURIComponent).join("/");
    const { method, range } = options;
    const headers = range ? { ...folder.headers, Range: `bytes=${range}` } : folder.headers;
    // A browser's HTTP cache lets one request at a time use a URL, which would put ranges in a queue.
    return fetch(url, { method, headers, signal, cache: range ? "no-store" : "default" });
  }

  /** Throws for anything but a file: a ShaderLMError if it is final, a plain one if worth another try. */
  async function expectFile(response: Response, path: string): Promise<Response> {
    if (response.ok && !isWebPage(response)) return response;
    await response.body?.cancel();
    const { status } = response;
    if (status >= 500 || status === 408 || status === 429) throw new Error(`HTTP ${status}`);
    const explained = folder.explain(response, path);
    if (explained) throw explained;
    if (response.ok)
      throw new ShaderLMError("model-not-found", `${name} gives a web page in place of ${path}.`);
    if (status === 404) throw new ShaderLMError("model-not-found", `${name} has no ${path} (HTTP 404).`);
    throw new ShaderLMError("download-failed", `Could not download ${path} of ${name}: HTTP ${status}.`);
  }

  async function optionalFile(response: Response, path: string): Promise<Response | undefined> {
    const absent = folder.absentStatuses.includes(response.status) || (response.ok && isWebPage(response));
    if (!absent) return expectFile(response, path);
    await response.body?.cancel();
    return undefined;
  }

  async function withRetries<Result>(path: string, attempt: () => Promise<Result>): Promise<Result> {
    for (let failures = 0; ; failures++) {
      try {
        return await attempt();
      } catch (cause) {
        signal?.throwIfAborted();
        if (cause instanceof ShaderLMError) throw cause;
        const delayMs = RETRY_DELAYS_MS[failures];
        if (delayMs === undefined) {
          // `fetch` gives a page the same TypeError for both of these.
          const reason =
            cause instanceof TypeError
              ? `the connection to ${folder.url.host} failed, or it does not allow this origin (CORS)`
              : (cause as Error).message;
          const message = `Could not download ${path} of ${name}: ${reason}.`;
          throw new ShaderLMError("download-failed", message, { cause });
        }
        await sleep(delayMs, signal);
      }
    }
  }

  async function expectRange(response: Response, path: string, start: number, end: number): Promise<void> {
    const { status, headers } = response;
    const range = headers.get("Content-Range");
    const isRight =
      status === 206
        ? range === null || range.startsWith(`bytes ${start}-`)
        : start === 0 && headers.get("Content-Length") === String(end);
    if (isRight) return;
    await response.body?.cancel();
    const message = `The server of ${name} ignores Range requests, which are needed to read ${path} in pieces.`;
    throw new ShaderLMError("download-failed", message);
  }

  async function readFile(path: string) {
    const response = await optionalFile(await request(path), path);
    return response && new Uint8Array(await response.arrayBuffer());
  }

  async function sizeOf(path: string) {
    // Not HEAD at first: the length that it gives may be that of a compressed body.
    const probe = await request(path, { range: "0-0" });
    if (probe.status === 416) return probe.body?.cancel().then(() => 0) ?? 0;
    if (!(await optionalFile(probe, path))) return undefined;
    await expectRange(probe, path, 0, 1);
    await probe.body?.cancel();
    // Another origin shows Content-Range only if it is set up to, but always shows Content-Length.
    const size =
      probe.headers.get("Content-Range")?.match(/\/(\d+)$/)?.[1] ??
      (await expectFile(await request(path, { method: "HEAD" }), path)).headers.get("Content-Length");
    if (size) return Number(size);
    throw new ShaderLMError("download-failed", `The server of ${name} does not tell the size of ${path}.`);
  }

  async function readRange(path: string, start: number, end: number) {
    const bytes = new Uint8Array(end - start);
    let filled = 0;
    const fetchRest = async () => {
      if (filled === bytes.length) return;
      const response = await expectFile(await request(path, { range: `${start + filled}-${end - 1}` }), path);
      await expectRange(response, path, start + filled, end);
      const reader = response.body?.getReader();
      for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
        if (chunk.value.length > bytes.length - filled) {
          await reader?.cancel();
          throw new ShaderLMError("download-failed", `${name} sent more of ${path} than was asked for.`);
        }
        bytes.set(chunk.value, filled);
        filled += chunk.value.length;
      }
    };
    // A host may cap the length of a range, so an answer that is short but whole is no failure.
    while (filled < bytes.length) {
      await withRetries(path, async () => {
        const before = filled;
        await fetchRest();
        if (filled === before && filled < bytes.length) throw new Error("the answer was empty");
      });
    }
    return bytes;
  }

  // Every model has this file, so here a 403, a 404 or a web page is about the folder as a whole.
  const config = await withRetries("config.json", async () => {
    const response = await expectFile(await request("config.json"), "config.json");
    return new Uint8Array(await response.arrayBuffer());
  });

  return {
    name,
    readFile: async (path) => (path === "config.json" ? config : withRetries(path, () => readFile(path))),
    sizeOf: (path) => withRetries(path, () => sizeOf(path)),
    readRange,
  };
}

/** Development servers and hosts of single-page apps answer every unknown path with their index.html. */
function isWebPage(response: Response): boolean {
  return response.headers.get("Content-Type")?.startsWith("text/html") ?? false;
}

function sleep(durationMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, durationMs);
    signal?.addEventListener("abort", wake);
  });
}
