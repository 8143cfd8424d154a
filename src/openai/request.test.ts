import { expect, test } from "vitest";
import { readOptions } from "../engine/options.ts";
import { failure, scriptedEngine } from "../engine/testing/scripted-engine.ts";

const messages = [{ role: "user", content: "Hi" }];
const { engine } = await scriptedEngine();
const tool = (name) => ({ type: "function", function: { name } });
const callWith = (json) => ({
  role: "assistant",
  tool_calls: [{ id: "1", type: "function", function: { name: "a", arguments: json } }],
});

test.each([
  [{ messages: undefined }, "messages.*missing"],
  [{ messages: [] }, "messages"],
  [{ messages: ["Hi"] }, "messages\\[0\\]"],
  [{ messages: [{ role: "function", content: "" }] }, "role.*function"],
  [{ messages: [{ role: "tool", content: "" }] }, "tool_call_id.*missing"],
  [{ messages: [{ role: "user" }] }, "content"],
  [{ messages: [{ role: "user", content: [{ type: "image_url" }] }] }, "image_url"],
  [{ messages: [{ role: "assistant", content: "", tool_calls: [{}] }] }, "tool_calls"],
  [{ messages: [{ role: "user", content: "", tool_calls: [{}] }] }, "tool_calls.*not supported"],
  [{ messages: [callWith("[".repeat(100_001))] }, "arguments.*limit of 100000"],
  [{ messages: [callWith({})] }, "arguments.*must be a string"],
  [
    { messages: [{ role: "user", content: [{ type: "input_audio", input_audio: {} }] }] },
    "type.*input_audio",
  ],
  [{ messages: [{ role: "user", content: [{ type: "file", file: {} }] }] }, 'type.*"file"'],
  [{ messages: [{ role: "user", content: [{ type: "text", text: "", cache: 1 }] }] }, "cache.*not supported"],
  [{ messages: [{ role: "user", content: "", cacheControl: {} }] }, "cacheControl.*not supported"],
  [{ messages: [{ role: "assistant", audio: { id: "a" } }] }, "audio.*not supported"],
  [{ messages: [{ role: "assistant", function_call: { name: "a" } }] }, "function_call.*not supported"],
  [{ messages: [{ role: "assistant", images: [{}] }] }, "images.*not supported"],
  [
    { messages: [{ role: "assistant", tool_calls: [{ id: "1", type: "custom", custom: {} }] }] },
    "type.*custom",
  ],
  [{ tools: [{ ...tool("a"), defer_loading: true }] }, "defer_loading.*not supported"],
  [{ tools: [tool("a")], tool_choice: { type: "allowed_tools" } }, "type.*allowed_tools"],
  [{ modalities: ["text", "audio"] }, "modalities.*not supported"],
  [{ web_search_options: {} }, "web_search_options.*not supported"],
  [{ moderation: { model: "a" } }, "moderation.*not supported"],
  [{ reasoning: { effort: "low" } }, "reasoning.*not supported"],
  [{ include_reasoning: false }, "include_reasoning.*not supported"],
  [{ verbosty: "low" }, "verbosty.*not supported"],
  [{ tools: [{ type: "function" }] }, "function.*tools\\[0\\]"],
  [{ tools: [{ type: "custom" }] }, "custom"],
  [{ tools: [tool("a b")] }, "name.*a b"],
  [{ tools: [tool("a"), tool("a")] }, 'Two.*"a"'],
  [{ tools: [tool("a")] }, "template has no place for tools"],
  [{ messages: [callWith("{}")] }, "template has no place for tools"],
  [{ tool_choice: "required" }, "tool_choice.*no .tools"],
  [{ tools: [tool("a")], tool_choice: tool("b") }, 'name.*"a".*"b"'],
  [{ functions: [{ name: "a" }] }, "functions.*not supported"],
  [{ n: 0 }, '"n"'],
  [{ n: 129 }, '"n".*128'],
  [{ top_logprobs: 2 }, "needs .logprobs"],
  [{ logprobs: true, top_logprobs: 21 }, "top_logprobs.*20"],
  [{ response_format: { type: "yaml" } }, "yaml"],
  [{ response_format: { type: "json_schema", json_schema: { name: "a" } } }, "schema.*missing"],
  [{ response_format: { type: "json_object" }, ignore_eos: true }, "ignore_eos"],
  [{ prediction: "Hi" }, "prediction.*object"],
  [{ prediction: { content: "Hi" } }, "prediction.type.*missing"],
  [{ prediction: { type: "content" } }, "prediction.content.*missing"],
  [{ prediction: { type: "content", content: [{ type: "image_url" }] } }, "image_url"],
  [{ prediction: { type: "content", content: "", text: "Hi" } }, "prediction.text.*not supported"],
  [{ prediction: { type: "content", content: "x".repeat(1_000_001) } }, "prediction.content.*1000000"],
  [{ prediction: { type: "content", content: Array(100_001).fill({}) } }, "prediction.*limit of 100000"],
  [{ truncation: true }, "truncation"],
  [{ truncation: 0.5 }, "truncation.*auto.*retention_ratio.*0.5"],
  [{ truncation: { retention_ratio: 0.5 } }, "truncation.type.*retention_ratio.*missing"],
  [{ truncation: { type: "retention_ratio" } }, "truncation.retention_ratio.*0 to 1.*missing"],
  [{ truncation: { type: "retention_ratio", retention_ratio: 50 } }, "0 to 1.*50"],
  [
    { truncation: { type: "retention_ratio", retention_ratio: 1, token_limits: {} } },
    "token_limits.*not supported",
  ],
  [{ reasoning_effort: 1 }, "reasoning_effort.*string"],
  [{ chat_template_kwargs: { deep: JSON.parse("[".repeat(101) + "]".repeat(101)) } }, "100 levels"],
  [{ maxTokens: 5 }, "maxTokens.*not supported"],
  [{ max_tokens: 0 }, "max_tokens"],
  [{ max_tokens: "5" }, "max_tokens"],
  [{ temperature: Number.NaN }, "temperature"],
  [{ top_p: 1.5 }, "top_p"],
  [{ repetition_penalty: 0 }, "repetition_penalty"],
  [{ seed: 0.5 }, "seed"],
  [{ priority: 0.5 }, "priority.*integer"],
  [{ priority: "high" }, "priority.*high"],
  [{ stop: [""] }, "stop"],
  [{ stop: Array(65).fill("a") }, "stop"],
  [{ stream: "true" }, "stream"],
  [{ stream_options: { usage: true } }, "usage.*not supported"],
  [{ logit_bias: { 300: 1 } }, "logit_bias.*299"],
  [{ logit_bias: { the: 1 } }, "logit_bias.*the"],
  [{ logit_bias: { 1: 101 } }, "logit_bias"],
  [{ logit_bias: new Map([[1, 1]]) }, "logit_bias"],
  [{ chat_template_kwargs: { messages: [] } }, "messages"],
  [{ chat_template_kwargs: { run() {} } }, "run"],
])("a chat request is refused by name (%#): %j", async (body, cause) => {
  await expect(engine.chat.completions.create({ messages, ...body })).rejects.toEqual(
    failure("invalid-request", cause),
  );
});

test.each([
  ["no body", () => engine.completions.create()],
  ["a null prompt", () => engine.completions.create({ prompt: null })],
  ["no ids", () => engine.completions.create({ prompt: [] })],
  ["an id past the vocabulary", () => engine.completions.create({ prompt: [300] })],
  ["a bare signal", () => engine.completions.create({ prompt: "a" }, new AbortController().signal)],
  ["a controller", () => engine.completions.create({ prompt: "a" }, { signal: new AbortController() })],
  ["logits of nothing", () => engine.logits([])],
  ["a negative id", () => engine.detokenize([-1])],
  ["a number to tokenize", () => engine.tokenize(5)],
])("%s is refused", async (_, request) => {
  await expect(request()).rejects.toEqual(failure("invalid-request"));
});

test("fields may hold the values that ask for nothing", async () => {
  const idle = {
    n: 1,
    logprobs: false,
    tools: [],
    response_format: { type: "text" },
    top_logprobs: null,
    store: false,
  };
  expect((await engine.chat.completions.create({ messages, ...idle })).choices).toHaveLength(1);
});

test("a caller may change its messages as soon as create returns", async () => {
  const { engine, model } = await scriptedEngine();
  const message = { role: "user", content: "a" };
  const reply = engine.chat.completions.create({ messages: [message] });
  message.content = "changed";
  await reply;
  expect(await engine.detokenize(model.requests[0].prompt)).toBe("<s>user:a;");
});

test.each([
  [" ", {}, "source"],
  ["a/b", { quantization: "q5" }, "quantization.*q4.*q5"],
  ["a/b", { quantisation: "q4" }, "quantisation"],
  ["a/b", { contextLength: 1.5 }, "contextLength"],
  ["a/b", { maxMemoryBytes: -1 }, "maxMemoryBytes"],
  ["a/b", { maxConcurrency: 0 }, "maxConcurrency.*1 to 64"],
  ["a/b", { maxConcurrency: 65 }, "maxConcurrency.*1 to 64"],
  ["a/b", { onProgress: true }, "onProgress"],
  ["a/b", { chatTemplate: new Blob() }, "chatTemplate.*string"],
  ["a/b", "q4", "options"],
])("createEngine(%j, %j) is refused", (source, options, cause) => {
  expect(() => readOptions(source, options)).toThrow(failure("invalid-option", cause));
});

test("pasted and empty options are tidied", () => {
  expect(readOptions(" a/b\n", { accessToken: "hf_x ", revision: "" })).toEqual({
    location: "a/b",
    accessToken: "hf_x",
  });
});
