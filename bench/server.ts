/**
 * Serves the page, the engines and the checkpoints from one loopback origin. A file may be kept as a
 * list of parts (see checkpoints/parts.py), which are joined as they are sent.
 */
import { readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { dirname, join } from "node:path";
import { findFile, listen, pathOf, type Server, sendFile } from "../e2e/support/loopback.ts";

interface Part {
  path: string;
  start: number;
  end: number;
}

const PAGE =
  '<!doctype html><link rel="icon" href="data:,"><script type="module" src="/bench/page.js"></script>';

const CHUNK_BYTES = 1 << 20;
const spareBuffers: Buffer[] = [];

/** wllama's threads need an isolated page, which also gets a finer clock. */
const HEADERS = {
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cache-Control": "no-store",
};

/** `folders` maps the first segment of a URL's path to a folder. */
export function startServer(folders: Record<string, string>): Promise<Server> {
  const partsByList = new Map<string, Part[]>();
  return listen((request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    const [, mount = "", ...segments] = pathOf(request).split("/");
    if (mount === "") return void response.writeHead(200, { "Content-Type": "text/html" }).end(PAGE);

    const folder = folders[mount];
    const file = folder && findFile(folder, segments.join("/"));
    if (file) return sendFile(request, response, file);
    const list = folder && findFile(folder, `${segments.join("/")}.parts`);
    if (!list) return void response.writeHead(404).end();
    const parts = partsByList.get(list) ?? readParts(list);
    partsByList.set(list, parts);
    sendParts(request, response, parts);
  });
}

function readParts(list: string): Part[] {
  const names: string[] = JSON.parse(readFileSync(list, "utf8"));
  let end = 0;
  return names.map((name) => {
    const path = join(dirname(list), name);
    const start = end;
    end += statSync(path).size;
    return { path, start, end };
  });
}

function sendParts(request: IncomingMessage, response: ServerResponse, parts: Part[]): void {
  const size = parts.at(-1)?.end ?? 0;
  const range = request.headers.range?.match(/^bytes=(\d+)-(\d*)$/);
  const start = Number(range?.[1] ?? 0);
  const end = range?.[2] ? Math.min(Number(range[2]) + 1, size) : size;
  if (start >= end) return void response.writeHead(416, { "Content-Range": `bytes */${size}` }).end();
  response.writeHead(range ? 206 : 200, {
    "Content-Length": end - start,
    "Content-Type": "application/octet-stream",
    ...(range && { "Content-Range": `bytes ${start}-${end - 1}/${size}` }),
  });
  if (request.method === "HEAD") return void response.end();
  sendRange(response, parts, start, end).catch((error: Error) => response.destroy(error));
}

/** Reuses one buffer: allocating one for each chunk, as a read stream does, costs more than sending it. */
async function sendRange(response: ServerResponse, parts: Part[], start: number, end: number): Promise<void> {
  const buffer = spareBuffers.pop() ?? Buffer.allocUnsafe(CHUNK_BYTES);
  for (const part of parts.filter((part) => part.end > start && part.start < end)) {
    const file = await open(part.path);
    const partEnd = Math.min(end, part.end);
    for (
      let offset = Math.max(start, part.start);
      offset < partEnd && !response.destroyed;
      offset += CHUNK_BYTES
    ) {
      const { bytesRead } = await file.read(
        buffer,
        0,
        Math.min(CHUNK_BYTES, partEnd - offset),
        offset - part.start,
      );
      await new Promise((written) => response.write(buffer.subarray(0, bytesRead), written));
    }
    await file.close();
  }
  response.end();
  spareBuffers.push(buffer);
}
