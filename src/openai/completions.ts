/** OpenAI's two completion endpoints. They differ only in how a request is read and a reply is shaped. */

import { type Piece, untilAborted } from "../protocol/backend.ts";
import { chunkStream } from "./chunk-stream.ts";
import type { Dialect, WholeChoice } from "./dialects.ts";
import { type EndpointHost, requestSignal } from "./host.ts";
import type { Endpoint } from "./types.ts";

export function endpoint<Body, Reply, Chunk extends object>(
  dialect: Dialect<Reply, Chunk>,
  { call, inOrder, modelName, vocabularySize, lifetime }: EndpointHost,
): Endpoint<Body, Reply, Chunk> {
  async function create(body: Body, options?: unknown): Promise<Reply | AsyncIterable<Chunk>> {
    const { prompt, settings, stream, includeUsage } = dialect.read(body, vocabularySize);
    const signal = requestSignal(options);
    const header = {
      id: `${dialect.idPrefix}-${crypto.randomUUID()}`,
      created: Math.floor(Date.now() / 1000),
      model: modelName,
    };
    // A separate call, so that a bad prompt rejects `create` itself, without waiting in the queue.
    const encoding = call("encodePrompt", prompt, { signal });
    const generation = {
      ...settings,
      // Images may wait for a download, which must not hold up later requests.
      prompt: await untilAborted("images" in prompt ? encoding : inOrder(encoding), signal),
      rules: prompt.kind === "chat" ? prompt.rules : undefined,
    };

    if (!stream) {
      const choices = Array.from({ length: settings.choiceCount }, (): Piece[] => []);
      const onEvent = (piece: Piece) => choices[piece.choice]?.push(piece);
      const usage = await call("generate", generation, { signal, onEvent });
      return dialect.reply(header, choices.map(joinPieces), usage);
    }
    return chunkStream<Chunk>({ signal, lifetime }, async (push, streamSignal) => {
      // For each choice that has begun, the length of its tokens so far. The pieces of choices interleave.
      const offsets: number[] = [];
      const onEvent = (piece: Piece) => {
        const earlier = offsets[piece.choice];
        const offset = earlier ?? 0;
        for (const chunk of dialect.chunks(header, piece, { isFirst: earlier === undefined, offset }))
          push(includeUsage ? { ...chunk, usage: null } : chunk);
        offsets[piece.choice] = (piece.logprobs ?? []).reduce((sum, { token }) => sum + token.length, offset);
      };
      const usage = await call("generate", generation, { signal: streamSignal, onEvent });
      if (includeUsage) push(dialect.usageChunk(header, usage));
    });
  }
  // The overloads only say which of the two results `stream` chooses.
  return { create } as Endpoint<Body, Reply, Chunk>;
}

/** An unstreamed reply is built by joining the streamed pieces, so the two cannot differ. */
function joinPieces(pieces: Piece[], choice: number): WholeChoice {
  const calls: Piece["calls"] = [];
  for (const call of pieces.flatMap((piece) => piece.calls)) {
    const earlier = calls[call.index];
    calls[call.index] = earlier ? { ...earlier, arguments: earlier.arguments + call.arguments } : call;
  }
  return {
    choice,
    content: pieces.map((piece) => piece.content).join(""),
    reasoning: pieces.map((piece) => piece.reasoning).join(""),
    calls,
    logprobs: pieces[0]?.logprobs && pieces.flatMap((piece) => piece.logprobs ?? []),
    finishReason: pieces.at(-1)?.finishReason ?? "stop",
  };
}
