/**
 * The scripted engine's replies. `answer`, `reasoning` and `tokensPerSecond` make one. It stays open at its end
 * while `holdsReply` is set, and then fails if there is an `error`, whose code is `errorCode`, or else ends
 * with `finishReason`. A request for a title waits while `holdsTitle` is set, and gets `title`.
 * A request with a picture of `refusedBytes` bytes is refused. Before a reply, the image encoder's download stays half
 * way while `holdsEncoder` is set.
 */

import { ShaderLMError } from "../../src/error.ts";
import { calls, pause, script } from "./script.ts";

const TOKEN_CHARACTERS = 4;

Object.assign(script, { answer: "Hello.", reasoning: "", tokensPerSecond: Infinity, ...script });
Object.assign(calls, { requests: [], titleRequests: [], sentTokens: 0, abortedReplies: 0 });

export async function createChatCompletion(body, { signal, onProgress }) {
  if (body.stream) {
    signal.addEventListener("abort", () => calls.abortedReplies++);
    return reply(body, signal, onProgress);
  }
  calls.titleRequests.push(body);
  while (script.holdsTitle) await pause(signal, 20);
  return { choices: [{ message: { content: script.title ?? "" }, finish_reason: "stop" }] };
}

async function* reply(body, signal, onProgress) {
  calls.requests.push(body);
  checkPictures(body.messages);
  while (script.holdsEncoder) {
    const bytes = { loadedBytes: 90e6, receivedBytes: 90e6, cachedBytes: 0, totalBytes: 180e6 };
    onProgress({ part: "vision", phase: "weights", status: "loading", ...bytes });
    await pause(signal, 20);
  }
  const tokensOf = (field, text) =>
    (text.match(new RegExp(`.{1,${TOKEN_CHARACTERS}}`, "gs")) ?? []).map((token) => ({ [field]: token }));
  const deltas = [...tokensOf("reasoning_content", script.reasoning), ...tokensOf("content", script.answer)];
  const startMs = performance.now();
  for (const [index, delta] of deltas.entries()) {
    while (performance.now() - startMs < (index / script.tokensPerSecond) * 1000) await pause(signal, 0);
    yield { choices: [{ delta }] };
    calls.sentTokens++;
  }
  while (script.holdsReply) await pause(signal, 20);
  if (script.error) throw new ShaderLMError(script.errorCode, script.error);
  yield { choices: [{ delta: {}, finish_reason: script.finishReason ?? "stop" }] };
  yield { choices: [], usage: usageOf(deltas.length) };
}

function checkPictures(messages) {
  for (const [message, { content }] of messages.entries()) {
    const parts = Array.isArray(content) ? content : [];
    const part = parts.findIndex(({ image_url }) => image_url && image_url.url.size === script.refusedBytes);
    if (part < 0) continue;
    throw new ShaderLMError("invalid-request", `messages[${message}].content[${part}] is a corrupt file.`);
  }
}

export function usageOf(tokens) {
  return {
    completion_tokens: tokens,
    total_tokens: tokens + 20,
    dropped_messages: script.droppedMessages,
    timings: { first_token_ms: 40, prefill_tokens_per_second: 2000, decode_tokens_per_second: 100 },
  };
}
