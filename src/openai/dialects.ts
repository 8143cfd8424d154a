/** The shapes of chat completions and of text completions, whole and in chunks. */
import type { Piece } from "../protocol/backend.ts";
import type { FinishReason, Usage } from "../protocol/reply-types.ts";
import type {
  ChatCompletion,
  ChatCompletionChunk,
  Completion,
  CompletionChunk,
  CompletionLogprobs,
  Delta,
  ToolCall,
} from "./completion-types.ts";
import { type CheckedRequest, readChatRequest, readCompletionRequest } from "./request.ts";

type Header = Pick<Completion, "id" | "created" | "model">;
export type WholeChoice = Piece & { finishReason: FinishReason };

export interface Dialect<Reply, Chunk> {
  idPrefix: string;
  read(body: unknown, vocabularySize: number): CheckedRequest;
  reply(header: Header, choices: WholeChoice[], usage: Usage): Reply;
  /** `offset` is the length of the choice's earlier tokens, for `text_offset`. */
  chunks(header: Header, piece: Piece, place: { isFirst: boolean; offset: number }): Chunk[];
  usageChunk(header: Header, usage: Usage): Chunk;
}

export const chatDialect: Dialect<ChatCompletion, ChatCompletionChunk> = {
  idPrefix: "chatcmpl",
  read: readChatRequest,
  reply: (header, choices, usage) => ({
    ...header,
    object: "chat.completion",
    choices: choices.map(({ choice, content, reasoning, calls, logprobs, finishReason }) => ({
      index: choice,
      message: {
        role: "assistant",
        content,
        ...(reasoning && { reasoning_content: reasoning }),
        ...(calls.length > 0 && { tool_calls: calls.map(toolCall) }),
        refusal: null,
      },
      logprobs: chatLogprobs(logprobs),
      finish_reason: finishReason,
    })),
    usage,
  }),
  chunks(header, { choice, content, reasoning, calls, logprobs, finishReason }, { isFirst }) {
    const chunk = (delta: Delta, tokens?: Piece["logprobs"]): ChatCompletionChunk => ({
      ...header,
      object: "chat.completion.chunk",
      choices: [
        { index: choice, delta, logprobs: chatLogprobs(tokens), finish_reason: finishReason ?? null },
      ],
    });
    const delta: Delta = {
      ...(content && { content }),
      ...(reasoning && { reasoning_content: reasoning }),
      ...(calls.length > 0 && { tool_calls: calls.map(callDelta) }),
    };
    if (!isFirst) return [chunk(delta, logprobs)];
    const opening: Delta = { role: "assistant", content: "" };
    // OpenAI's client counts the log probabilities of a first chunk twice.
    return logprobs ? [chunk(opening), chunk(delta, logprobs)] : [chunk({ ...opening, ...delta })];
  },
  usageChunk: (header, usage) => ({ ...header, object: "chat.completion.chunk", choices: [], usage }),
};

export const completionDialect: Dialect<Completion, CompletionChunk> = {
  idPrefix: "cmpl",
  read: readCompletionRequest,
  reply: (header, choices, usage) => ({
    ...header,
    object: "text_completion",
    choices: choices.map((choice) => ({ ...textChoice(choice, 0), finish_reason: choice.finishReason })),
    usage,
  }),
  chunks: (header, piece, { offset }) => [
    {
      ...header,
      object: "text_completion",
      choices: [{ ...textChoice(piece, offset), finish_reason: piece.finishReason ?? null }],
    },
  ],
  usageChunk: (header, usage) => ({ ...header, object: "text_completion", choices: [], usage }),
};

function toolCall({ name = "", arguments: json }: Piece["calls"][number]): ToolCall {
  const id = `call_${crypto.randomUUID().replaceAll("-", "")}`;
  return { id, type: "function", function: { name, arguments: json } };
}

function callDelta(call: Piece["calls"][number]) {
  const { index, name, arguments: json } = call;
  return name === undefined ? { index, function: { arguments: json } } : { index, ...toolCall(call) };
}

function chatLogprobs(content: Piece["logprobs"]) {
  return content ? { content, refusal: null } : null;
}

function textChoice({ choice, content, logprobs }: Piece, offset: number) {
  return { index: choice, text: content, logprobs: logprobs ? completionLogprobs(logprobs, offset) : null };
}

function completionLogprobs(entries: NonNullable<Piece["logprobs"]>, offset: number): CompletionLogprobs {
  let end = offset;
  return {
    tokens: entries.map(({ token }) => token),
    token_logprobs: entries.map(({ logprob }) => logprob),
    // Partial characters all decode to the key U+FFFD. The first pass orders the keys, the second keeps the
    // likeliest.
    top_logprobs: entries.map(({ top_logprobs: top }) =>
      Object.fromEntries([...top, ...top.toReversed()].map(({ token, logprob }) => [token, logprob])),
    ),
    text_offset: entries.map(({ token }) => {
      end += token.length;
      return end - token.length;
    }),
  };
}
