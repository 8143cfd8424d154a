/** OpenAI's two completion endpoints. They differ only in how a request is read and a reply is shaped. */

import { type Piece, untilAborted } from "../protocol/backend.ts";
import { chunkStream } from "./chunk-stream.ts";
import type { WholeChoice } from "./completion-job.ts";
import type { Dialect } from "./dialects.ts";
import { type EndpointHost, requestSignal } from "./host.ts";
import { newId } from "./ids.ts";
import type { Endpoint } from "./types.ts";

export function endpoint<Body, Prompt extends object, Reply, Chunk extends object>(
  dialect: Dialect<Prompt, Reply, Chunk>,
  { call, inOrder, modelName, vocabularySize, lifetime }: EndpointHost,
): Endpoint<Body, Reply, Chunk> {
  async function create(body: Body, options?: unknown): Promise<Reply | AsyncIterable<Chunk>> {
    const request = dialect.read(body, vocabularySize);
    const { prompt, stream, includeUsage } = request;
    const signal = requestSignal(options);
    // An aborted request must not hold up later ones while its code is still being fetched.
    const preparing = untilAborted(dialect.prepare(request, call, signal), signal);
    // Images may wait for a download, which must not hold up later requests.
    const job = await untilAborted("images" in prompt ? preparing : inOrder(preparing), signal);
    const header = {
      id: newId(job.idPrefix),
      created: Math.floor(Date.now() / 1000),
      model: modelName,
    };

    if (!stream) {
      const choices: Piece[][] = [];
      const onEvent = (piece: Piece) => {
        choices[piece.choice] ??= [];
        choices[piece.choice]?.push(piece);
      };
      const usage = await job.generate({ signal, onEvent });
      return job.reply(header, choices.map(joinPieces), usage);
    }
    return chunkStream<Chunk>({ signal, lifetime }, async (push, streamSignal) => {
      // For each choice that has begun, the length of its tokens so far. The pieces of choices interleave.
      const offsets: number[] = [];
      const onEvent = (piece: Piece) => {
        const earlier = offsets[piece.choice];
        const offset = earlier ?? 0;
        for (const chunk of job.chunks(header, piece, { isFirst: earlier === undefined, offset }))
          push(includeUsage ? { ...chunk, usage: null } : chunk);
        offsets[piece.choice] = (piece.logprobs ?? []).reduce((sum, { token }) => sum + token.length, offset);
      };
      const usage = await job.generate({ signal: streamSignal, onEvent });
      if (includeUsage) push(job.usageChunk(header, usage));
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
