/**
 * A `fetch` function behind an HTTP server on loopback. Any page in the user's browser can reach loopback,
 * so a request must name this machine as its Host, which defeats DNS rebinding, and no foreign Origin.
 */
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { errorBody } from "../openai/http.ts";

export const MAX_BODY_BYTES = 8 * 2 ** 20;
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

export interface ServerOptions {
  /** 0 takes a free port. */
  port: number;
  /** The origins of the pages that may call the server. */
  allowedOrigins: string[];
}

type Fetch = (url: string, init: RequestInit) => Promise<Response>;

export async function listenOnLoopback(
  fetch: Fetch,
  { port, allowedOrigins }: ServerOptions,
): Promise<Server> {
  const server = createServer((request, response) => {
    answer(fetch, allowedOrigins, request, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else refuse(response, 500, "internal-error", String(error));
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server;
}

async function answer(
  fetch: Fetch,
  allowedOrigins: string[],
  request: IncomingMessage,
  response: ServerResponse,
) {
  const { method, headers } = request;
  const { host = "", origin } = headers;
  if (!LOOPBACK_HOST.test(host))
    return refuse(response, 403, "access-denied", `The Host must be localhost or 127.0.0.1, not "${host}".`);
  if (origin !== undefined) {
    if (origin !== `http://${host}` && !allowedOrigins.includes(origin))
      return refuse(
        response,
        403,
        "access-denied",
        `Pages from ${origin} may not call this server. See --allow-origin.`,
      );
    response.setHeader("Access-Control-Allow-Origin", origin).setHeader("Vary", "Origin");
  }
  if (method === "OPTIONS") {
    const wanted = headers["access-control-request-headers"] ?? "";
    return response.writeHead(204, { "Access-Control-Allow-Headers": wanted }).end();
  }

  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const body = await readBody(request);
  if (!body)
    return refuse(response, 413, "invalid-request", `A request's body is at most ${MAX_BODY_BYTES} bytes.`);
  const reply = await fetch(`http://localhost${request.url}`, {
    method,
    body: method === "GET" || method === "HEAD" ? undefined : body,
    signal: gone.signal,
  });
  response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
  await pipeline(reply.body ?? [], response);
}

/** Resolves to undefined once the body is too long. The rest is drained, so that the client receives the error. */
function readBody(request: IncomingMessage): Promise<Buffer<ArrayBuffer> | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    if (Number(request.headers["content-length"]) > MAX_BODY_BYTES) resolve(undefined);
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  response.writeHead(status, { "Content-Type": "application/json" });
  response.end(JSON.stringify(errorBody(status, message, code)));
}
