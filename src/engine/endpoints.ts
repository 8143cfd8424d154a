/** OpenAI's two completion endpoints. They differ only in how a request is read and a reply is shaped. */
import type { Call } from "./backend.ts";
import { chunkStream } from "./chunk-stream.ts";
import type {
  ChatCompletion,
  ChatCompletionChunk,
  Completion,
  CompletionChunk,
  FinishReason,
  Usage,
} from "./openai-types.ts";
import { type CheckedRequest, readChatRequest, readCompletionRequest, readSignal } from "./request.ts";
import type { Endpoint } from "./types.ts";

type Header = Pick<Completion, "id" | "created" | "model">;
type Piece = { text: string; isFirst: boolean; finishReason: FinishReason | null };

interface Dialect<Reply, Chunk> {
  idPrefix: string;
  read(body: unknown, vocabularySize: number): CheckedRequest;
  reply(header: Header, text: string, finishReason: FinishReason, usage: Usage): Reply;
  /** One choice for each piece. */
  chunk(header: Header, pieces: Piece[]): Chunk;
}

const ONLY_CHOICE = { index: 0, logprobs: null };

export const chatDialect: Dialect<ChatCompletion, ChatCompletionChunk> = {
  idPrefix: "chatcmpl",
  read: readChatRequest,
  reply: (header, content, finish_reason, usage) => ({
    ...header,
    object: "chat.completion",
    choices: [{ ...ONLY_CHOICE, message: { role: "assistant", content, refusal: null }, finish_reason }],
    usage,
  }),
  chunk: (header, pieces) => ({
    ...header,
    object: "chat.completion.chunk",
    choices: pieces.map(({ text, isFirst, finishReason }) => ({
      ...ONLY_CHOICE,
      delta: { ...(isFirst && { role: "assistant" }), ...(!finishReason && { content: text }) },
      finish_reason: finishReason,
    })),
  }),
};

export const completionDialect: Dialect<Completion, CompletionChunk> = {
  idPrefix: "cmpl",
  read: readCompletionRequest,
  reply: (header, text, finish_reason, usage) => ({
    ...header,
    object: "text_completion",
    choices: [{ ...ONLY_CHOICE, text, finish_reason }],
    usage,
  }),
  chunk: (header, pieces) => ({
    ...header,
    object: "text_completion",
    choices: pieces.map(({ text, finishReason }) => ({ ...ONLY_CHOICE, text, finish_reason: finishReason })),
  }),
};

const SOURCES = new WeakMap<AbortSignal, AbortSignal[]>();

export interface EndpointHost {
  /** Rejects as soon as its signal aborts. */
  call: Call;
  modelName: string;
  vocabularySize: number;
  /** Aborts when the engine is disposed of. */
  lifetime: AbortSignal;
}

export function endpoint<Body, Reply, Chunk extends object>(
  dialect: Dialect<Reply, Chunk>,
  { call, modelName, vocabularySize, lifetime }: EndpointHost,
): Endpoint<Body, Reply, Chunk> {
  async function create(body: Body, options?: unknown): Promise<Reply | AsyncIterable<Chunk>> {
    const { prompt, settings, stream, includeUsage } = dialect.read(body, vocabularySize);
    const sources = [readSignal(options), lifetime].filter((source) => source !== undefined);
    const signal = AbortSignal.any(sources);
    // Node 20 holds a combined signal's sources weakly, and would collect an `AbortSignal.timeout`.
    SOURCES.set(signal, sources);
    const header = {
      id: `${dialect.idPrefix}-${crypto.randomUUID()}`,
      created: Math.floor(Date.now() / 1000),
      model: modelName,
    };
    // A step of its own, so that a bad prompt rejects `create` itself, without waiting in the queue.
    const promptIds = await call("encodePrompt", prompt, { signal });
    const generation = { ...settings, promptIds, continuesText: prompt.kind !== "chat" };

    if (!stream) {
      const texts: string[] = [];
      const outcome = await call("generate", generation, { signal, onEvent: (text) => texts.push(text) });
      return dialect.reply(header, texts.join(""), outcome.finishReason, outcome.usage);
    }
    return chunkStream<Chunk>(signal, async (push, streamSignal) => {
      let isFirst = true;
      const pushPiece = (text: string, finishReason: FinishReason | null = null) => {
        const chunk = dialect.chunk(header, [{ text, isFirst, finishReason }]);
        push(includeUsage ? { ...chunk, usage: null } : chunk);
        isFirst = false;
      };
      const outcome = await call("generate", generation, { signal: streamSignal, onEvent: pushPiece });
      pushPiece("", outcome.finishReason);
      if (includeUsage) push({ ...dialect.chunk(header, []), usage: outcome.usage });
    });
  }
  // The overloads only say which of the two results `stream` chooses.
  return { create } as Endpoint<Body, Reply, Chunk>;
}
