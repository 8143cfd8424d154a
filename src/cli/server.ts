/**
 * A `fetch` function behind an HTTP server on loopback. Any page in the user's browser can reach loopback,
 * so a request must name this machine as its Host, which defeats DNS rebinding, and no foreign Origin.
 */
import { once } from "node:events";
import {
  createServer,
  type IncomingMessage,
  type Server,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import { type Duplex, finished } from "node:stream";
import { pipeline } from "node:stream/promises";
import { errorBody } from "../openai/http.ts";

/** How long a client whose request could not be parsed may go on sending. */
const LINGER_MS = 30_000;
/** By the code of Node's error. Any other gives 400. */
const PARSER_STATUSES: Record<string, number> = {
  HPE_HEADER_OVERFLOW: 431,
  HPE_CHUNK_EXTENSIONS_OVERFLOW: 413,
  ERR_HTTP_REQUEST_TIMEOUT: 408,
};
const LOOPBACK_HOST = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i;

export interface ServerOptions {
  /** 0 takes a free port. */
  port: number;
  /** The origins of the pages that may call the server. */
  allowedOrigins: string[];
  /** `url` is a request's path and query. */
  maxBodyBytesAt(url: string): number;
}

type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** The unfinished responses of each connection, with what stops their work. */
const unfinished = new WeakMap<Duplex, Map<ServerResponse, AbortController>>();

export async function listenOnLoopback(fetch: Fetch, options: ServerOptions): Promise<Server> {
  function onRequest(_: IncomingMessage, response: ServerResponse): void {
    const signal = whenClientLeaves(response);
    answer(response, { ...options, fetch, signal }).catch((error) => {
      if (response.headersSent) response.destroy();
      else if (!signal.aborted) refuse(response, 500, "internal-error", String(error));
    });
  }
  const server = createServer({ requireHostHeader: false }, onRequest);
  // Without this listener, Node asks for the body before the request is checked.
  server.on("checkContinue", onRequest);
  server.on("checkExpectation", (_, response) =>
    refuse(response, 417, "invalid-request", "Only 100-continue may be expected."),
  );
  server.on("connect", (_, socket) =>
    refuseConnection(
      socket.on("error", () => {}).resume(),
      405,
      "method_not_allowed",
      "No route takes CONNECT.",
    ),
  );
  server.on("clientError", ({ code = "", message }: NodeJS.ErrnoException, socket) =>
    refuseConnection(socket, PARSER_STATUSES[code] ?? 400, "invalid-request", message),
  );
  await once(server.listen(options.port, "127.0.0.1"), "listening");
  return server;
}

async function answer(
  response: ServerResponse,
  { fetch, allowedOrigins, maxBodyBytesAt, signal }: ServerOptions & { fetch: Fetch; signal: AbortSignal },
) {
  const request = response.req;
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
    return endAfterUpload(response.writeHead(204, { "Access-Control-Allow-Headers": wanted }));
  }
  if (method === "TRACE") return refuse(response, 405, "method_not_allowed", "No route takes TRACE.");

  const maxBodyBytes = maxBodyBytesAt(request.url ?? "");
  const isTooLong = Number(headers["content-length"]) > maxBodyBytes;
  if (!isTooLong && headers.expect) response.writeContinue();
  const body = isTooLong ? undefined : await readBody(request, maxBodyBytes);
  if (!body)
    return refuse(response, 413, "invalid-request", `A request's body is at most ${maxBodyBytes} bytes.`);
  const reply = await fetch(`http://localhost${request.url}`, {
    method,
    // The routes read a form's boundary from them, and which client is calling.
    headers: headers as Record<string, string>,
    body: method === "GET" || method === "HEAD" ? undefined : body,
    signal,
  });
  response.writeHead(reply.status, Object.fromEntries(reply.headers)).flushHeaders();
  await pipeline(reply.body ?? [], response, { signal });
}

/** Watches the socket, since a pipelined response that waits for its turn gets no "close" event. */
function whenClientLeaves(response: ServerResponse): AbortSignal {
  const { socket } = response.req;
  if (!unfinished.has(socket)) socket.once("close", () => stopResponses(socket));
  const gone = new AbortController();
  const responses = unfinished.get(socket) ?? new Map();
  unfinished.set(socket, responses.set(response, gone));
  response.once("finish", () => responses.delete(response));
  return gone.signal;
}

function stopResponses(socket: Duplex): void {
  for (const gone of unfinished.get(socket)?.values() ?? []) gone.abort();
}

/** Resolves to undefined once the body is too long. */
function readBody(request: IncomingMessage, maxBodyBytes: number): Promise<Buffer<ArrayBuffer> | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > maxBodyBytes) resolve(undefined);
      else chunks.push(chunk);
    });
    request.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  const body = JSON.stringify(errorBody(status, message, code));
  response.writeHead(status, {
    "Content-Type": "application/json",
    "Content-Length": Buffer.byteLength(body),
  });
  response.write(body);
  endAfterUpload(response);
}

/** Ending may close the connection, and a client that is still sending would then get a reset, not the status. */
function endAfterUpload(response: ServerResponse): void {
  response.flushHeaders();
  finished(response.req.resume(), () => response.end());
}

/**
 * Refuses what is not a request, and stops the connection's other requests, whose replies can no longer be sent. Node's
 * own answer closes the connection at once. This one goes on reading, so that a client that is still sending
 * gets the status.
 */
function refuseConnection(socket: Duplex, status: number, code: string, message: string): void {
  if (socket.writableEnded) return;
  if (!socket.writable) return void socket.destroy();
  const body = JSON.stringify(errorBody(status, message, code));
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "Content-Type: application/json",
    "Connection: close",
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  // A second status would land inside a response that has begun.
  const [current] = unfinished.get(socket)?.keys() ?? [];
  socket.end(current?.headersSent ? "" : [...head, "", body].join("\r\n"));
  stopResponses(socket);
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}
