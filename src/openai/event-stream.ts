/** Sends a stream of chunks as server-sent events. */
import { describeError, errorBody } from "./http-errors.ts";

/** How an endpoint spells its events. Each method returns the text of any number of them. */
export interface EventFormat<Chunk> {
  /** Goes out at once, while the request may still wait in the queue. */
  opening: string;
  chunk(chunk: Chunk): string;
  end(): string | Promise<string>;
  /** For an error that comes after the HTTP status has gone out. */
  failure(error: unknown): string;
}

const dataEvent = (data: object) => `data: ${JSON.stringify(data)}\n\n`;

export const COMPLETION_EVENTS: EventFormat<object> = {
  opening: "",
  chunk: dataEvent,
  end: () => "data: [DONE]\n\n",
  failure(error) {
    const { status, message, code } = describeError(error);
    return dataEvent(errorBody(status, message, code));
  },
};

/** Takes the request, not its signal: Node stops a signal from following the caller's once its request is collected. */
export function eventStream<Chunk>(
  chunks: AsyncIterable<Chunk>,
  format: EventFormat<Chunk>,
  request: Request,
): Response {
  const iterator = chunks[Symbol.asyncIterator]();
  let { opening } = format;

  async function next(): Promise<{ text: string; isLast: boolean }> {
    let text = opening;
    opening = "";
    try {
      // A stream whose `pull` adds nothing is never pulled again.
      while (!text) {
        const { done, value } = await iterator.next();
        if (done) return { text: await format.end(), isLast: true };
        text = format.chunk(value);
      }
      return { text, isLast: false };
    } catch (error) {
      request.signal.throwIfAborted();
      return { text: format.failure(error), isLast: true };
    }
  }

  const events = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { text, isLast } = await next();
        controller.enqueue(new TextEncoder().encode(text));
        if (isLast) controller.close();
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
