/** An engine over a model that says what it is told to, directly or through the worker's messages. */
import { expect } from "vitest";
import { takeTurns } from "../../runtime/turns.ts";
import { backendOf } from "../../tasks/backend.ts";
import { loadGenerationConfig } from "../../tasks/chat/generation-config.ts";
import { chatHandlers } from "../../tasks/chat/task.ts";
import { loadText } from "../../text/load.ts";
import { byteTokenizerWith, EOS, filesOf } from "../../text/testing/files.ts";
import { workerBackend } from "../../worker/client.ts";
import { hostBackend } from "../../worker/host.ts";
import { startEngine } from "../start.ts";
import { nextTask, scriptedModel } from "./scripted-model.ts";

export { nextTask };

const FILES = {
  "tokenizer_config.json": { bos_token: "<s>", eos_token: "</s>" },
  "chat_template.jinja":
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}{{ mood }}",
};

/** Clones each message and delivers it in a later task, as a real worker does. */
export function fakeWorker(open) {
  const deliver = (message, receiver) => {
    const data = structuredClone(message);
    setImmediate(() => worker.terminated || receiver(data));
  };
  const receive = hostBackend(open, (reply) =>
    deliver(reply, (data) => worker.dispatchEvent(new MessageEvent("message", { data }))),
  );
  const worker = Object.assign(new EventTarget(), {
    terminated: false,
    received: [],
    postMessage(message) {
      worker.received.push(message);
      deliver(message, receive);
    },
    terminate() {
      worker.terminated = true;
    },
  });
  return worker;
}

/** A `script` that is text gets an end token. `special` and `added` are more added tokens, by kind. */
export async function scriptedBackend({
  script = "Hello",
  files = {},
  special = [],
  added = [],
  contextLength = 200,
  batchSize = 3,
} = {}) {
  const allFiles = filesOf({ ...FILES, "tokenizer.json": byteTokenizerWith({ special, added }), ...files });
  const text = await loadText(allFiles);
  const toScript = (reply) => (typeof reply === "string" ? [...text.tokenizer.encode(reply), EOS] : reply);
  const model = scriptedModel({ script: toScript(script), contextLength, batchSize });
  const open = async (request) => {
    model.maxConcurrency = request.maxConcurrency ?? 8;
    const chat = { ...text, ...model.info, generationConfig: await loadGenerationConfig(allFiles) };
    const handlers = chatHandlers(chat, takeTurns({ current: () => model }), () =>
      Promise.reject(new Error("A scripted model takes no images.")),
    );
    const facts = { description: "a language model", info: () => model.info, dispose: () => model.dispose() };
    return backendOf(facts, text, handlers);
  };
  const say = (reply) => {
    model.script = toScript(reply);
  };
  return { open, model, say };
}

export async function scriptedEngine({ inWorker = false, maxConcurrency = undefined, ...options } = {}) {
  const { open, model, say } = await scriptedBackend(options);
  const worker = inWorker ? fakeWorker(open) : undefined;
  const engine = await startEngine(worker ? (...load) => workerBackend(worker, ...load) : open, {
    location: "test/model",
    maxConcurrency,
  });
  return { engine, model, worker, say };
}

/** One choice of a chat, asked for whole and as a stream, which must agree. Calls are `[name, arguments]`. */
export async function askBothWays(engine, body) {
  const { create } = engine.chat.completions;
  const [{ message, finish_reason }] = (await create(body)).choices;
  const calls = (message.tool_calls ?? []).map((call) => [call.function.name, call.function.arguments]);
  const whole = {
    content: message.content,
    reasoning: message.reasoning_content ?? "",
    calls,
    finish_reason,
  };

  const joined = { content: "", reasoning: "", calls: [], finish_reason: null };
  for await (const { choices } of await create({ ...body, stream: true })) {
    const { content = "", reasoning_content = "", tool_calls = [] } = choices[0].delta;
    joined.content += content;
    joined.reasoning += reasoning_content;
    joined.finish_reason = choices[0].finish_reason;
    for (const { index, function: piece } of tool_calls) {
      joined.calls[index] ??= [piece.name, ""];
      joined.calls[index][1] += piece.arguments;
    }
  }
  expect(joined).toEqual(whole);
  return whole;
}

export async function collect(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

export const failure = (code, ...words) =>
  expect.objectContaining({ name: "ShaderLMError", code, message: expect.stringMatching(words.join(".*")) });
