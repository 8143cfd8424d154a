/** The limits on a request's size. bench/limits.ts times them; here the work is counted. */
import { expect, onTestFinished, test, vi } from "vitest";
import { failure, scriptedEngine } from "../engine/testing/scripted-engine.ts";
import { ChatTemplate } from "../text/chat-template.ts";
import { MinHeap } from "../text/encoding/min-heap.ts";
import { byteTokenizer } from "../text/testing/files.ts";
import { readChatRequest } from "./request.ts";

const HUGE = "a".repeat(8e6);
const user = { role: "user", content: "Hi" };
const tool = (fields) => ({ type: "function", function: { name: "f", ...fields } });
const calling = (fields, id = "1") => ({
  role: "assistant",
  tool_calls: [{ id, ...tool({ arguments: "{}", ...fields }) }],
});
const circular = [];
circular.push(circular);

function spyOn(object, method) {
  const spy = vi.spyOn(object, method);
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test.each([
  ["a description", { tools: [tool({ description: HUGE })] }, "tools\\[0\\].*limit of 1000000 characters"],
  ["a tool's name", { tools: [tool({ name: HUGE })] }, "1 to 128"],
  ["a key", { tools: [tool({ parameters: { [HUGE]: 1 } })] }, "1000000 characters"],
  [
    "tools together",
    { tools: ["a", "b"].map((name) => tool({ name, description: HUGE.slice(0, 6e5) })) },
    "tools\\[1\\]",
  ],
  ["values", { tools: [tool({ parameters: { enum: Array(4e4).fill(0) } })] }, "32768 JSON values"],
  [
    "a call's values",
    { messages: [calling({ arguments: `{"a":[${Array(2e5).fill(0)}]}` })] },
    "100000 messages, parts",
  ],
  [
    "a schema",
    { response_format: { type: "json_schema", json_schema: { schema: { const: HUGE } } } },
    "1000000",
  ],
  ["a variable", { chat_template_kwargs: { a: HUGE } }, "1000000"],
  ["an effort", { reasoning_effort: HUGE }, "up to 16384"],
  ["a message's name", { messages: [{ ...user, name: HUGE }] }, "up to 16384"],
  ["a call's id", { messages: [calling({}, HUGE)] }, "up to 16384"],
  ["a result's id", { messages: [{ role: "tool", content: "", tool_call_id: HUGE }] }, "up to 16384"],
  ["arguments", { messages: [calling({ arguments: HUGE })] }, "up to 1000000"],
  ["messages", { messages: Array(1e6) }, "up to 32768"],
  ["parts", { messages: [{ ...user, content: Array(1e6) }] }, "100000"],
  ["calls", { messages: [{ role: "assistant", tool_calls: Array(1e6) }] }, "100000"],
  ["an unknown field", { [HUGE]: 1 }, '^"a{60}…" in the request is not supported'],
  ["a field that has one harmless value", { modalities: circular }, "not supported"],
])("%s past its limit is refused before the worker hears of it", async (_, body, words) => {
  const { engine, worker } = await scriptedEngine({ inWorker: true });
  const heard = worker.received.length;
  await expect(engine.chat.completions.create({ messages: [user], ...body })).rejects.toEqual(
    failure("invalid-request", words),
  );
  expect(worker.received).toHaveLength(heard);
});

test("ids and the text to tokenize have limits", async () => {
  const { engine } = await scriptedEngine();
  const ids = new Uint8Array(2 ** 22 + 1);
  for (const call of [engine.logits, engine.detokenize, (prompt) => engine.completions.create({ prompt })])
    await expect(call(ids)).rejects.toEqual(failure("invalid-request", "up to 4194304"));
  const prompt = Array(3).fill(ids.subarray(0, 2 ** 21));
  await expect(engine.completions.create({ prompt })).rejects.toEqual(failure("invalid-request", "in all"));
  await expect(engine.tokenize(HUGE.repeat(3))).rejects.toEqual(failure("invalid-request", "up to 16777216"));
});

test("too much reasoning is refused before it is rendered, or dropped with its turn", async () => {
  const { engine } = await scriptedEngine();
  const render = spyOn(ChatTemplate.prototype, "render");
  const messages = [user, { role: "assistant", reasoning_content: HUGE }, user];
  const { create } = engine.chat.completions;
  await expect(create({ messages })).rejects.toEqual(failure("context-overflow", "over 2000000 characters"));
  expect(render).not.toHaveBeenCalled();
  expect((await create({ messages, truncation: "auto" })).usage.dropped_messages).toBe(2);
});

test("128 tools of 200 values each, or a schema of 10,000 subschemas, are within the limits", () => {
  const names = (count) => Array.from({ length: count }, (_, index) => `p${index}`);
  const object = (count) => ({
    properties: Object.fromEntries(names(count).map((name) => [name, { type: "string" }])),
    required: names(count),
  });
  const tools = names(128).map((name) => tool({ name, parameters: object(67) }));
  const response_format = { type: "json_schema", json_schema: { schema: object(10_000) } };
  for (const body of [{ tools }, { response_format }])
    expect(() => readChatRequest({ messages: [user], ...body }, 300)).not.toThrow();
});

test.each([
  ["objects", `[${"{},".repeat(6e5)}0]`],
  ["nested arrays", "[".repeat(6e5)],
  ["keys", `{"\\\\":0,${'"a":0,'.repeat(6e5)}`],
])("a body of too many %s is refused before it is parsed", async (_, body) => {
  const { engine } = await scriptedEngine();
  const post = async (text) =>
    (await engine.fetch("/v1/chat/completions", { method: "POST", body: text })).json();
  expect((await post(body)).error.message).toMatch("500000 objects, arrays and keys");
  const quoted = JSON.stringify({ messages: [{ ...user, content: `"${body}` }] });
  expect((await post(quoted)).error.code).toBe("context_length_exceeded");
});

test("a body of too many values is refused before it is parsed, unless it is of embeddings", async () => {
  const { engine } = await scriptedEngine();
  const refusalOf = async (route, body) =>
    (await (await engine.fetch(`/v1/${route}`, { method: "POST", body })).json()).error.message;
  // These are not JSON from their first character on.
  for (const value of ["0,", '"",'])
    expect(await refusalOf("completions", `?[${value.repeat(5e6)}`)).toMatch("5000000 values");
  expect(await refusalOf("completions", `?[${"0,".repeat(2 ** 22 + 5e5)}`)).toMatch("must be JSON");
  expect(await refusalOf("embeddings", `?[${"0,".repeat(5e6)}`)).toMatch("must be JSON");
});

/** One token is so long that a text's length says little of its count. */
function engineThatMerges() {
  const vocab = { ...byteTokenizer.model.vocab, ab: 256, ["z".repeat(1000)]: 257 };
  const files = { "tokenizer.json": { ...byteTokenizer, model: { type: "BPE", vocab, merges: ["a b"] } } };
  return scriptedEngine({ files, contextLength: 4096 });
}
/** No stretch repeats, so that no result is reused. */
const wordOf = (count) =>
  Array.from({ length: count }, (_, index) =>
    index.toString(2).replaceAll("0", "ab").replaceAll("1", "c"),
  ).join("");

test("one long word is merged only until it overflows the context", async () => {
  const { engine } = await engineThatMerges();
  const word = wordOf(1e4).repeat(10);
  const merges = spyOn(MinHeap.prototype, "push");
  for (const ask of [
    () => engine.completions.create({ prompt: word }),
    () => engine.chat.completions.create({ messages: [{ ...user, content: word }] }),
  ])
    await expect(ask()).rejects.toEqual(failure("context-overflow", "at least 12288 tokens"));
  expect(merges.mock.calls.length).toBeLessThan(word.length / 50);
});

test("an assistant's text is counted before it is rendered, unless it could all be reasoning", async () => {
  const { engine } = await engineThatMerges();
  const render = spyOn(ChatTemplate.prototype, "render");
  const ask = (length) =>
    expect(
      engine.chat.completions.create({
        messages: [user, { role: "assistant", content: "<".repeat(length) }],
      }),
    ).rejects.toEqual(failure("context-overflow", "at least 12288 tokens"));
  await ask(2.1e6);
  expect(render).not.toHaveBeenCalled();
  await ask(2e5);
  expect(render).toHaveBeenCalled();
});

test("tokenize merges each pair of a long word about once", async () => {
  const { engine } = await engineThatMerges();
  const word = wordOf(2000);
  const merges = spyOn(MinHeap.prototype, "push");
  expect(await engine.detokenize(await engine.tokenize(word))).toBe(word);
  expect(merges.mock.calls.length / word.match(/ab/g).length).toBeCloseTo(1, 1);
});

test("a token that the model has no embedding for is refused", async () => {
  const { engine } = await scriptedEngine({ added: Array.from({ length: 50 }, (_, index) => `<${index}>`) });
  await expect(engine.completions.create({ prompt: "<49>" })).rejects.toEqual(
    failure("invalid-request", '"<49>" has the id 308', "only 300"),
  );
});
