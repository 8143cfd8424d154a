/** OpenAI's Responses API without stored state: each request becomes one streamed chat completion. */
import type { Json } from "../../fields.ts";
import type { ChatCompletionChunk } from "../completion-types.ts";
import { type EventFormat, eventStream } from "../event-stream.ts";
import type { Endpoints } from "../types.ts";
import { carrierTypeFor, idWithText } from "./carried-text.ts";
import { FieldNames } from "./field-names.ts";
import { ReplyWriter } from "./reply.ts";
import { readResponsesRequest } from "./request.ts";
import type { OutputItem, ResponseEvent } from "./types.ts";

export interface ResponsesHost {
  engine: Pick<Endpoints, "chat"> & { tokenize(text: string): Promise<number[]> };
  modelName: string;
  /** The headers as the caller gave them. In Chromium, a `Request` drops the user agent. */
  headers?: Headers;
  /** A server with several models chooses the one that answers. */
  hostForChat?(chat: object): ResponsesHost;
}

export async function createResponse(
  body: unknown,
  request: Request,
  host: ResponsesHost,
): Promise<Response> {
  const names = new FieldNames();
  try {
    return await respond(body, request, host, names);
  } catch (error) {
    throw names.renameIn(error);
  }
}

async function respond(
  body: unknown,
  request: Request,
  host: ResponsesHost,
  names: FieldNames,
): Promise<Response> {
  const { chat, stream, ...asked } = readResponsesRequest(body, names);
  const { engine, modelName } = host.hostForChat?.(chat) ?? host;
  const chunks = await engine.chat.completions.create(
    { ...chat, stream: true, stream_options: { include_usage: true } },
    { signal: request.signal },
  );
  const carrierType = carrierTypeFor(body as Json, host.headers ?? request.headers);
  const replyTo = (emit: (event: ResponseEvent) => void) =>
    new ReplyWriter({
      ...asked,
      modelName,
      tokenize: engine.tokenize,
      carrierType: stream ? carrierType : undefined,
      emit,
    });
  if (stream) return eventStream(chunks, responseEvents(replyTo, names), request);

  const reply = replyTo(() => {});
  for await (const chunk of chunks) reply.push(chunk);
  const response = await reply.end();
  return Response.json(carrierType ? { ...response, output: response.output.map(withTextInId) } : response);
}

/** Unlike a chat's, each event has a name and a number, and no `[DONE]` follows the last. */
function responseEvents(
  replyTo: (emit: (event: ResponseEvent) => void) => ReplyWriter,
  names: FieldNames,
): EventFormat<ChatCompletionChunk> {
  const unsent: string[] = [];
  let count = 0;
  const reply = replyTo((event) =>
    unsent.push(`event: ${event.type}\ndata: ${JSON.stringify({ ...event, sequence_number: count++ })}\n\n`),
  );
  const flush = () => unsent.splice(0).join("");
  return {
    opening: flush(),
    chunk(chunk) {
      reply.push(chunk);
      return flush();
    },
    end: () => reply.end().then(flush),
    failure(error) {
      reply.fail(names.renameIn(error));
      return flush();
    },
  };
}

function withTextInId(item: OutputItem): OutputItem {
  const [part] = item.type === "message" ? item.content : item.type === "reasoning" ? item.summary : [];
  return part ? { ...item, id: idWithText(item.id, part.text) } : item;
}
