/** Web servers on a free loopback port, for tests and benchmarks. Each port is an origin of its own. */

import { createReadStream, statSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, posix } from "node:path";
import { pipeline } from "node:stream";

export interface Server {
  /** The origin, with no slash at the end. */
  url: string;
  close(): Promise<void>;
}

const CONTENT_TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".mjs": "text/javascript",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
  ".webmanifest": "application/manifest+json",
  ".woff2": "font/woff2",
};

export async function listen(handler: RequestListener): Promise<Server> {
  const server = createServer(handler);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}

/** A static host. `headers` go with every answer. */
export function serveFolder(folder: string, headers: Record<string, string> = {}): Promise<Server> {
  return listen((request, response) => {
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    const file = findFile(folder, pathOf(request).replace(/\/$/, "/index.html"));
    if (file) sendFile(request, response, file);
    else response.writeHead(404).end();
  });
}

/** The request's path, still percent-encoded. */
export function pathOf(request: IncomingMessage): string {
  return request.url?.split("?")[0] ?? "/";
}

/** The file at a URL's path, if the folder has it. The path cannot lead out of the folder. */
export function findFile(folder: string, encodedPath: string): string | undefined {
  const file = join(folder, posix.resolve("/", decodeURIComponent(encodedPath).replaceAll("\\", "/")));
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? file : undefined;
}

/** Answers GET and HEAD, for the whole file or for one range of it. */
export function sendFile(request: IncomingMessage, response: ServerResponse, file: string): void {
  const { size, mtimeMs } = statSync(file);
  const range = request.headers.range?.match(/^bytes=(\d+)-(\d*)$/);
  const start = Number(range?.[1] ?? 0);
  const end = range?.[2] ? Math.min(Number(range[2]) + 1, size) : size;
  if (range && start >= size) {
    response.writeHead(416, { "Content-Range": `bytes */${size}` }).end();
    return;
  }
  response.writeHead(range ? 206 : 200, {
    "Accept-Ranges": "bytes",
    "Content-Length": end - start,
    "Content-Type": CONTENT_TYPES[extname(file)] ?? "application/octet-stream",
    ETag: `"${size}-${mtimeMs}"`,
    ...(range && { "Content-Range": `bytes ${start}-${end - 1}/${size}` }),
  });
  if (request.method === "HEAD" || start === end) response.end();
  // A client that hangs up is no failure of the server's.
  else pipeline(createReadStream(file, { start, end: end - 1, highWaterMark: 1 << 20 }), response, () => {});
}
