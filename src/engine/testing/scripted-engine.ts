/** An engine over a model that says what it is told to, directly or through the worker's messages. */
import { expect } from "vitest";
import { loadText } from "../../text/load.ts";
import { bytesOf, byteTokenizer, EOS, filesOf } from "../../text/testing/files.ts";
import { directBackend } from "../direct-backend.ts";
import { loadGenerationConfig } from "../generation-config.ts";
import { startEngine } from "../start.ts";
import { workerBackend } from "../worker-backend.ts";
import { hostBackend } from "../worker-host.ts";

export const nextTask = () => new Promise((resolve) => setImmediate(resolve));

const FILES = {
  "tokenizer.json": byteTokenizer,
  "tokenizer_config.json": { bos_token: "<s>", eos_token: "</s>" },
  "chat_template.jinja":
    "{{ bos_token }}{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}{{ mood }}",
};

/** Repeats `script` for ever, three tokens to a batch. While `gate` is a pending promise, it stalls. */
function scriptedModel(script, contextLength) {
  return {
    info: { contextLength, vocabularySize: 300 },
    requests: [],
    tokenCount: 0,
    busy: false,
    disposals: 0,
    gate: undefined,
    async *generate(request) {
      if (this.busy) throw new Error("Two requests ran at once.");
      this.busy = true;
      this.requests.push(request);
      const all = Array.from({ length: request.maxTokens }, (_, index) => script[index % script.length]);
      const tokens = all.slice(0, all.findIndex((token) => request.endTokens.has(token)) + 1 || undefined);
      try {
        while (tokens.length > 0) {
          await nextTask();
          await this.gate;
          this.tokenCount += Math.min(tokens.length, 3);
          yield { tokens: tokens.splice(0, 3), cachedTokens: 1 };
        }
      } finally {
        await nextTask();
        this.busy = false;
      }
    },
    async logits(ids) {
      if (this.busy) throw new Error("Two requests ran at once.");
      return Float32Array.from(ids);
    },
    dispose() {
      this.disposals++;
    },
  };
}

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

export async function scriptedEngine({
  script = [...bytesOf("Hello"), EOS],
  files = {},
  contextLength = 200,
  inWorker = false,
} = {}) {
  const model = scriptedModel(script, contextLength);
  const allFiles = filesOf({ ...FILES, ...files });
  const open = async () =>
    directBackend({
      model,
      generationConfig: await loadGenerationConfig(allFiles),
      ...(await loadText(allFiles)),
    });
  const worker = inWorker ? fakeWorker(open) : undefined;
  const engine = await startEngine(worker ? (...load) => workerBackend(worker, ...load) : open, {
    location: "test/model",
  });
  return { engine, model, worker };
}

export async function collect(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

export const failure = (code, ...words) =>
  expect.objectContaining({ name: "ShaderLMError", code, message: expect.stringMatching(words.join(".*")) });
