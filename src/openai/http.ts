/** OpenAI's HTTP protocol over the public engine: routes, server-sent events and error bodies. */

import { type ErrorCode, ShaderLMError } from "../error.ts";
import { readForm } from "./form.ts";
import type { Endpoints, RequestOptions } from "./types.ts";

interface Host {
  engine: Endpoints;
  modelName: string;
}

/** The engine checks a body itself, so it is handed on as it came. */
type Create = (body: never, options: RequestOptions) => Promise<object | string>;

const postRoutes = ({
  chat,
  completions,
  embeddings,
  rerank,
  classify,
  audio,
}: Endpoints): Record<string, Create> => ({
  "/chat/completions": chat.completions.create,
  "/completions": completions.create,
  "/embeddings": embeddings.create,
  "/rerank": rerank,
  "/classify": classify,
  "/audio/transcriptions": audio.transcriptions.create,
  "/audio/translations": audio.translations.create,
});

/** More than a request within the other limits needs. */
const MAX_BODY_NODES = 500_000;
/** Numbers, strings and the like. It holds the longest list of token ids beside all else. */
const MAX_BODY_VALUES = 5_000_000;

/** Every other code gives HTTP 500. */
const STATUSES: Partial<Record<ErrorCode, number>> = {
  "invalid-request": 400,
  "template-failed": 400,
  "context-overflow": 400,
  disposed: 503,
};

/** As with `fetch`, only an abort rejects. */
export async function answer(request: Request, { engine, modelName }: Host): Promise<Response> {
  const { method, signal } = request;
  signal.throwIfAborted();
  const { pathname } = new URL(request.url);
  // What comes before a route is the client's base URL, which may be anything.
  const path = pathname.replace(/\/$/, "");
  const route = path.slice(Math.max(path.lastIndexOf("/v1/"), 0));
  // The model's own name may end like a route, as "owner/embeddings" does.
  const getsOwnModel = method === "GET" && unescaped(path).endsWith(`/models/${modelName}`);
  const endsIn = (ending: string) => !getsOwnModel && route.endsWith(ending);
  const create = Object.entries(postRoutes(engine)).find(([each]) => endsIn(each))?.[1];
  const isList = endsIn("/models");
  const isOneModel = getsOwnModel || route.includes("/models/");
  if (!create && !isList && !isOneModel) return refusal(404, `There is no route ${pathname}.`, "unknown_url");
  const allow = create ? "POST" : "GET";
  if (method !== allow) return refusal(405, `${pathname} takes ${allow}.`, "method_not_allowed", { allow });
  if (!create) {
    const model = { id: modelName, object: "model", created: 0, owned_by: "shaderlm" };
    return Response.json(isList ? { object: "list", data: [model] } : model);
  }

  try {
    // Embeddings take thousands of lists of token ids, each of any allowed length.
    const maxValues = endsIn("/embeddings") ? Infinity : MAX_BODY_VALUES;
    const takesForm = endsIn("/audio/transcriptions") || endsIn("/audio/translations");
    const body = await (takesForm ? readForm(request) : readBody(request, maxValues));
    const result = await create(body as never, { signal });
    if (typeof result === "string") return new Response(result);
    return Symbol.asyncIterator in result
      ? eventStream(result as AsyncIterable<object>, request)
      : Response.json(result);
  } catch (error) {
    signal.throwIfAborted();
    const { status, message, code } = describe(error);
    // Clients would otherwise try a 503 again, and the engine is gone for good.
    return refusal(status, message, code, status === 503 ? { "x-should-retry": "false" } : {});
  }
}

function unescaped(path: string): string {
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

async function readBody(request: Request, maxValues: number): Promise<unknown> {
  let excess: string | undefined;
  try {
    const text = await request.text();
    excess = excessOf(text, maxValues);
    if (!excess) return JSON.parse(text);
  } catch (cause) {
    throw new ShaderLMError("invalid-request", `The body must be JSON (${cause}).`, { cause });
  }
  throw new ShaderLMError("invalid-request", `The body is over its limit of ${excess}.`);
}

/** The limit that a JSON text is over, if any. Parsing it takes up to fifty times the memory of the text. */
function excessOf(json: string, maxValues: number): string | undefined {
  let [nodes, commas] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = closingQuote(json, at);
    else if (character === "," && ++commas >= maxValues) return `${maxValues} values`;
    else if ((character === "{" || character === "[" || character === ":") && ++nodes > MAX_BODY_NODES)
      return `${MAX_BODY_NODES} objects, arrays and keys`;
  }
  return undefined;
}

/** A string may be megabytes of an image, which `indexOf` passes at once. */
function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Takes the request, not its signal: Node stops a signal from following the caller's once its request is collected. */
function eventStream(chunks: AsyncIterable<object>, request: Request): Response {
  const iterator = chunks[Symbol.asyncIterator]();
  const event = (data: string) => new TextEncoder().encode(`data: ${data}\n\n`);
  const events = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        try {
          const { done, value } = await iterator.next();
          controller.enqueue(event(done ? "[DONE]" : JSON.stringify(value)));
          if (done) controller.close();
        } catch (error) {
          request.signal.throwIfAborted();
          // The status has gone out already. Clients throw when they meet this event.
          const { status, message, code } = describe(error);
          controller.enqueue(event(JSON.stringify(errorBody(status, message, code))));
          controller.close();
        }
      },
      async cancel() {
        await iterator.return?.();
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(events, {
    headers: { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-cache" },
  });
}

function describe(error: unknown): { status: number; message: string; code: string | null } {
  if (!(error instanceof ShaderLMError)) return { status: 500, message: String(error), code: null };
  // Programs look for OpenAI's own code before they shorten a conversation.
  const code = error.code === "context-overflow" ? "context_length_exceeded" : error.code;
  return { status: STATUSES[error.code] ?? 500, message: error.message, code };
}

function refusal(status: number, message: string, code: string | null, headers: HeadersInit = {}): Response {
  return Response.json(errorBody(status, message, code), { status, headers });
}

export function errorBody(status: number, message: string, code: string | null) {
  return {
    error: { message, type: status < 500 ? "invalid_request_error" : "server_error", param: null, code },
  };
}
