/** Many requests at once, which must be the same with a worker and without. */
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ShaderLMError } from "../error.ts";
import { bytesOf, EOS } from "../text/testing/files.ts";
import { collect, failure, nextTask, scriptedEngine } from "./testing/scripted-engine.ts";

/** The model says a prompt of ids three times. */
const echo = ({ prompt }) => [...prompt, ...prompt, ...prompt, EOS];
const bodyOf = (text, more = {}) => ({ prompt: bytesOf(text), ...more });
const textOf = (chunks) => chunks.map(({ choices }) => choices[0].text).join("");
const jsonChat = (schema, more = {}) => ({
  messages: [{ role: "user", content: "Hi" }],
  response_format: { type: "json_schema", json_schema: { name: "reply", schema } },
  ...more,
});

/** Stalls the model until the returned function is called. */
function stall(model) {
  let release = () => {};
  model.gate = new Promise((resolve) => {
    release = resolve;
  });
  return release;
}

async function heapBytes() {
  setFlagsFromString("--expose-gc");
  // Weak references are cleared a task after a collection.
  for (let round = 0; round < 3; round++) runInNewContext("gc")(await nextTask());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

describe.each([false, true])("in a worker: %s", (inWorker) => {
  async function setUp(options = {}) {
    const { engine, model } = await scriptedEngine({ inWorker, script: echo, batchSize: 1, ...options });
    const { create } = engine.completions;
    const ask = async (text, more = {}) => (await create(bodyOf(text, more))).choices[0].text;
    return { engine, model, create, ask };
  }

  test("requests run together up to maxConcurrency, each with its own text and stop strings", async () => {
    const { model, ask } = await setUp({ maxConcurrency: 3 });
    // A character's bytes come in separate batches, between those of the other requests.
    const replies = await Promise.all([
      ask("龘a"),
      ask("🙂b", { stop: "b🙂" }),
      ask("é"),
      ask("d", { max_tokens: 2 }),
    ]);
    expect(replies).toEqual(["龘a龘a龘a", "🙂", "ééé", "dd"]);
    expect(model.mostRunning).toBe(3);
  });

  test("engine.fetch carries requests together, and a body that is not read holds none back", async () => {
    const { engine, model } = await setUp();
    const post = (body) => engine.fetch("/v1/completions", { method: "POST", body: JSON.stringify(body) });
    const release = stall(model);
    const unread = await post(bodyOf("z", { stream: true }));
    const responses = [..."abc"].map(async (text) => (await post(bodyOf(text))).json());
    await vi.waitUntil(() => model.runningCount === 4, 60_000);
    release();
    expect(textOf(await Promise.all(responses))).toBe("aaabbbccc");
    expect((await unread.text()).match(/"text":"z"/g)).toHaveLength(3);
  });

  test("a request that is stalled, unread, left, aborted or failed does not change the others", async () => {
    const { engine, model, create, ask } = await setUp();
    const gates = {
      s: () => new Promise(() => {}),
      f: () => Promise.reject(new ShaderLMError("gpu-error", "Broken.")),
    };
    model.gate = ({ prompt }) => gates[String.fromCharCode(prompt[0])]?.();
    const stream = (text, options = {}) => create(bodyOf(text, { stream: true }), options);
    const controller = new AbortController();
    const [, unread, left, aborted, failed] = await Promise.all([
      stream("stalled"),
      stream("unread"),
      stream("left"),
      stream("aborted", { signal: controller.signal }),
      stream("failed"),
    ]);
    const others = Promise.all([ask("one"), ask("two"), engine.logits([7])]);
    await Promise.all([left.next(), aborted.next()]);
    await left.return();
    controller.abort("enough");
    await expect(collect(aborted)).rejects.toBe("enough");
    await expect(collect(failed)).rejects.toEqual(failure("gpu-error", "Broken"));
    expect(await others).toEqual(["oneoneone", "twotwotwo", Float32Array.of(7)]);
    expect(textOf(await collect(unread))).toBe("unread".repeat(3));
  });

  test("a choice that fails stops its siblings, running or queued", async () => {
    const { model, create } = await setUp({ maxConcurrency: 3 });
    model.gate = ({ sampling }) =>
      sampling.seed === 8 && Promise.reject(new ShaderLMError("gpu-error", "Broken."));
    await expect(create(bodyOf("a", { n: 9, seed: 9, ignore_eos: true }))).rejects.toEqual(
      failure("gpu-error"),
    );
    await vi.waitUntil(() => !model.busy, 60_000);
    expect(model.tokenCount).toBeLessThan(3);
  });

  test("the queue goes by priority, then by arrival, and usage tells the wait", async () => {
    const { model, create } = await setUp({ maxConcurrency: 1 });
    const priorities = { a: 5, b: 1, c: undefined, d: -3, e: 0, f: 1 };
    const release = stall(model);
    const replies = Object.entries(priorities).map(([text, priority]) => create(bodyOf(text, { priority })));
    await vi.waitUntil(() => model.waitingCount === 5, 60_000);
    release();
    const [first, , , , , last] = (await Promise.all(replies)).map(({ usage }) => usage.timings);
    expect(String.fromCharCode(...model.requests.map(({ prompt }) => prompt[0]))).toBe("adcebf");
    expect(last.queued_ms).toBeGreaterThan(first.queued_ms);
  });

  test("a maxConcurrency of 1 keeps the order of the calls, whichever is slower to prepare", async () => {
    const { engine, model, create } = await setUp({ maxConcurrency: 1 });
    const messages = [{ role: "tool", tool_call_id: "1", content: "Refused by this template" }];
    await Promise.allSettled([
      engine.chat.completions.create(jsonChat({ const: 1 }, { n: 2, seed: -1 })),
      engine.chat.completions.create({ messages }),
      create(bodyOf("a", { seed: 2, stream: true })),
      create(bodyOf("b", { seed: 3 })),
    ]);
    expect(model.requests.map(({ sampling }) => sampling.seed)).toEqual([-1, 0, 2, 3]);
  });

  test("choices and requests that run together each follow their own schema", async () => {
    const scripts = ['{"a":"xyz"}', "[true,false]", '{"a":"q"}', "[false]"];
    const script = ({ sampling }) => [...bytesOf(scripts[sampling.seed]), EOS];
    const { engine, model } = await setUp({ script });
    const object = { type: "object", properties: { a: { type: "string", maxLength: 3 } }, required: ["a"] };
    const [one, two] = await Promise.all([
      engine.chat.completions.create(jsonChat({ anyOf: [object, { type: "array" }] }, { n: 3, seed: 2 })),
      engine.chat.completions.create(jsonChat({ type: "array", items: { type: "boolean" } }, { seed: 3 })),
    ]);
    const contents = [...one.choices.toReversed(), ...two.choices].map(({ message }) => message.content);
    expect([contents, model.refusals, model.mostRunning]).toEqual([scripts, 0, 4]);
  });

  test("1,000 queued requests hold little memory, finish, and leave nothing behind", async () => {
    const { engine, model } = await setUp({ script: '"same"', batchSize: 99 });
    const warn = vi.spyOn(process, "emitWarning");
    onTestFinished(() => warn.mockRestore());
    const { signal } = new AbortController();
    const schema = { const: "same" };
    const ask = (n) => engine.chat.completions.create(jsonChat(schema, { n }), { signal });
    await ask(128);
    model.requests.length = 0;

    const before = await heapBytes();
    const release = stall(model);
    const replies = Array.from({ length: 1000 }, async () => (await ask(1)).choices[0].message.content);
    await vi.waitUntil(() => model.waitingCount === 992, 300_000);
    const queued = (await heapBytes()) - before;
    release();
    expect(new Set(await Promise.all(replies))).toEqual(new Set(['"same"']));
    model.requests.length = 0;
    const left = (await heapBytes()) - before;
    // A matcher alone takes 64 kB.
    expect(queued / 1000).toBeLessThan(30_000);
    expect(left / 1000).toBeLessThan(5000);
    expect(warn).not.toHaveBeenCalled();
  });
});
