/** What differs between chat completions and text completions: how a request is read and run, and its reply shaped. */
import { onDemand } from "../error.ts";
import type { Call, Chat, Piece, TextOrIds } from "../protocol/backend.ts";
import type { Job, Shapes } from "./completion-job.ts";
import type {
  ChatCompletion,
  ChatCompletionChunk,
  Completion,
  CompletionChunk,
  Delta,
  ToolCall,
} from "./completion-types.ts";
import { newId } from "./ids.ts";
import { type CheckedRequest, readChatRequest, readCompletionRequest } from "./request.ts";

export interface Dialect<Prompt, Reply, Chunk> {
  read(body: unknown, vocabularySize: number): CheckedRequest<Prompt>;
  /** Encodes the prompt. It is a step of its own, so that a bad prompt rejects `create` without waiting in the queue. */
  prepare(request: CheckedRequest<Prompt>, call: Call, signal: AbortSignal): Promise<Job<Reply, Chunk>>;
}

export const chatDialect: Dialect<Chat, ChatCompletion, ChatCompletionChunk> = {
  read: readChatRequest,
  async prepare({ prompt: chat, settings }, call, signal) {
    const prompt = await call("encodePrompt", chat, { signal });
    return {
      ...chatShapes,
      generate: (context) => call("generate", { ...settings, prompt, rules: chat.rules }, context),
    };
  },
};

export const completionDialect: Dialect<TextOrIds[], Completion, CompletionChunk> = {
  read: readCompletionRequest,
  prepare: async (...given) =>
    (await onDemand(() => import("./text-completions.ts"))).prepareCompletion(...given),
};

const chatShapes: Shapes<ChatCompletion, ChatCompletionChunk> = {
  idPrefix: "chatcmpl-",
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
    // OpenAI's client counts the log probabilities of a first chunk twice, so they go in a second.
    return logprobs ? [chunk(opening), chunk(delta, logprobs)] : [chunk({ ...opening, ...delta })];
  },
  usageChunk: (header, usage) => ({ ...header, object: "chat.completion.chunk", choices: [], usage }),
};

function toolCall({ name = "", arguments: json }: Piece["calls"][number]): ToolCall {
  return { id: newId("call_"), type: "function", function: { name, arguments: json } };
}

function callDelta(call: Piece["calls"][number]) {
  const { index, name, arguments: json } = call;
  return name === undefined ? { index, function: { arguments: json } } : { index, ...toolCall(call) };
}

function chatLogprobs(content: Piece["logprobs"]) {
  return content ? { content, refusal: null } : null;
}
