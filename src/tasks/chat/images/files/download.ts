/** Fetches an image from an address. Errors get logged, so none has the URL's query, which may hold a signature. */
import type { Bytes } from "../../../../sources/source.ts";
import { BadImage } from "./bad-image.ts";
import { checkFileBytes } from "./limits.ts";

const TIMEOUT_SECONDS = 60;

export interface DownloadOptions {
  readonly signal: AbortSignal;
  /** Is told the length of each chunk, and may throw a `BadImage` to stop the download. */
  countBytes?(bytes: number): void;
}

export async function download(url: URL, { signal, countBytes }: DownloadOptions): Promise<Bytes> {
  if (url.username || url.password)
    throw new BadImage("has a user name or a password in its address. Fetch it yourself, and pass the Blob.");
  const isBlob = url.protocol === "blob:";
  const failure = (reason: string) =>
    new BadImage(
      `could not be fetched from ${isBlob ? "its blob: URL" : url.origin + url.pathname}: ${reason}.`,
    );
  const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  const finished = new AbortController();
  let response: Response | undefined;
  try {
    response = await fetch(url, {
      credentials: "omit",
      referrerPolicy: "no-referrer",
      signal: AbortSignal.any([signal, timeout, finished.signal]),
    });
    if (!response.ok) throw failure(`the server answered HTTP ${response.status}`);
    return await readBody(response, countBytes);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof BadImage) throw error;
    if (timeout.aborted) throw failure(`it took over ${TIMEOUT_SECONDS} seconds`);
    if (response) throw failure("the connection broke before the file's end");
    if (isBlob)
      throw failure("it was revoked, or a content security policy forbids it. Pass the Blob itself");
    throw failure(reasonOf(error));
  } finally {
    // Closes the connection of a body that was refused.
    finished.abort();
  }
}

async function readBody(
  { headers, body }: Response,
  countBytes: DownloadOptions["countBytes"],
): Promise<Bytes> {
  checkFileBytes(Number(headers.get("content-length")));
  const reader = body?.getReader();
  const chunks: Bytes[] = [];
  let length = 0;
  for (let next = await reader?.read(); next && !next.done; next = await reader?.read()) {
    length += next.value.length;
    checkFileBytes(length);
    countBytes?.(next.value.length);
    chunks.push(next.value);
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

/** Node gives the cause. A browser hides it from scripts. */
function reasonOf(error: unknown): string {
  const { cause } = error as { cause?: { code?: string; message?: string } };
  if (cause) return `the request failed (${cause.code ?? cause.message?.replace(/\?\S*/g, "")})`;
  return (
    "the server cannot be reached, it does not allow this page by CORS, or a content security policy forbids it. " +
    "Pass a Blob or a data: URL instead"
  );
}
