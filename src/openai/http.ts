/** OpenAI's HTTP routes over the public engine. */
import { onDemand } from "../error.ts";
import { COMPLETION_EVENTS, eventStream } from "./event-stream.ts";
import { readForm } from "./form.ts";
import { readBody } from "./http-body.ts";
import { describeError, refusal } from "./http-errors.ts";
import type { ResponsesHost } from "./responses/responses.ts";
import type { Endpoints, RequestOptions } from "./types.ts";

export { errorBody } from "./http-errors.ts";

interface Host extends ResponsesHost {
  engine: Endpoints & ResponsesHost["engine"];
}

type Route = (request: Request) => Promise<Response>;

/** The engine checks a body itself, so it is handed on as it came. */
type Create = (body: never, options: RequestOptions) => Promise<object | string>;

/** The routes that read, cancel or delete a response by its id. Two other endpoints have a path of that form. */
const STORED_RESPONSE = /\/responses\/(?!(compact|input_tokens)$)[^/]+(\/(cancel|input_items))?$/;
const NOTHING_STORED =
  'No response is stored, so none can be read, cancelled or deleted. Keep the reply\'s "output" yourself, and abort a request to cancel it.';

function postRoutes(host: Host): Record<string, Route> {
  const { chat, completions, embeddings, rerank, classify, audio } = host.engine;
  return {
    "/chat/completions": routeTo(chat.completions.create),
    "/completions": routeTo(completions.create),
    "/responses": async (request) =>
      (await onDemand(() => import("./responses/responses.ts"))).createResponse(
        await readBody(request),
        request,
        host,
      ),
    // Embeddings take thousands of lists of token ids, each of any allowed length.
    "/embeddings": routeTo(embeddings.create, (request) => readBody(request, Infinity)),
    "/rerank": routeTo(rerank),
    "/classify": routeTo(classify),
    "/audio/transcriptions": routeTo(audio.transcriptions.create, readForm),
    "/audio/translations": routeTo(audio.translations.create, readForm),
  };
}

function routeTo(create: Create, read: (request: Request) => Promise<unknown> = readBody): Route {
  return async (request) => {
    const result = await create((await read(request)) as never, { signal: request.signal });
    if (typeof result === "string") return new Response(result);
    return Symbol.asyncIterator in result
      ? eventStream(result as AsyncIterable<object>, COMPLETION_EVENTS, request)
      : Response.json(result);
  };
}

/** As with `fetch`, only an abort rejects. */
export async function answer(request: Request, host: Host): Promise<Response> {
  const { method, signal } = request;
  const { modelName } = host;
  signal.throwIfAborted();
  const { pathname } = new URL(request.url);
  // What comes before a route is the client's base URL, which may be anything.
  const path = pathname.replace(/\/$/, "");
  const route = path.slice(Math.max(path.lastIndexOf("/v1/"), 0));
  // The model's own name may end like a route, as "owner/embeddings" does.
  const getsOwnModel = method === "GET" && unescaped(path).endsWith(`/models/${modelName}`);
  const endsIn = (ending: string) => !getsOwnModel && route.endsWith(ending);
  const post = Object.entries(postRoutes(host)).find(([each]) => endsIn(each))?.[1];
  const isList = endsIn("/models");
  const isOneModel = getsOwnModel || route.includes("/models/");
  if (!post && !isList && !isOneModel) {
    if (STORED_RESPONSE.test(route)) return refusal(404, NOTHING_STORED, "not_stored");
    return refusal(404, `There is no route ${pathname}.`, "unknown_url");
  }
  const allow = post ? "POST" : "GET";
  if (method !== allow) return refusal(405, `${pathname} takes ${allow}.`, "method_not_allowed", { allow });
  if (!post) {
    const model = { id: modelName, object: "model", created: 0, owned_by: "shaderlm" };
    return Response.json(isList ? { object: "list", data: [model] } : model);
  }

  try {
    return await post(request);
  } catch (error) {
    signal.throwIfAborted();
    const { status, message, code } = describeError(error);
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
