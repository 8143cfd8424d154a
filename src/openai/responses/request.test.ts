/** From a Responses request to the chat request, and the errors on the way. */
import { describe, expect, test, vi } from "vitest";
import { scriptedEngine } from "../../engine/testing/scripted-engine.ts";
import { engineThatSays, post } from "./testing/requests.ts";

const user = (content) => ({ role: "user", content });
const inputText = (text) => ({ type: "input_text", text });
const call = (call_id, fields = {}) => ({
  type: "function_call",
  call_id,
  name: "f",
  arguments: "{}",
  ...fields,
});
const tool = (name, fields = {}) => ({ type: "function", name, ...fields });
const UNENFORCEABLE = { type: "object", properties: { a: { type: "string", pattern: "(a)\\1" } } };

async function chatRequestFor(body) {
  const { engine } = await engineThatSays(["{}"]);
  const create = vi.spyOn(engine.chat.completions, "create");
  await post(engine, { input: "Hi", max_output_tokens: 1, ...body });
  return create.mock.calls[0][0];
}

describe("input", () => {
  test("every kind of item becomes a message, and those of one reply become one", async () => {
    const { engine, lastMessages } = await engineThatSays(["Hello"]);
    const input = [
      { type: "message", role: "user", content: [inputText("a"), inputText("b")] },
      {
        type: "reasoning",
        id: "rs_1",
        summary: [{ type: "summary_text", text: "Hm." }],
        encrypted_content: "x",
      },
      {
        type: "message",
        id: "msg_1",
        role: "assistant",
        status: "completed",
        phase: "commentary",
        content: [{ type: "output_text", text: "Wait.", annotations: [], logprobs: [], parsed: null }],
      },
      call("1", { id: "fc_1", status: "completed", arguments: '{"a":1}', parsed_arguments: { a: 1 } }),
      call("2"),
      { type: "function_call_output", call_id: "1", output: "one" },
      { type: "function_call_output", call_id: "2", output: [inputText("two")] },
      {
        type: "reasoning",
        summary: [{ type: "summary_text", text: "Short." }],
        content: [{ type: "reasoning_text", text: "Long." }],
      },
      { role: "assistant", content: "First." },
      { role: "assistant", content: [{ type: "refusal", refusal: "No." }] },
      { role: "developer", content: "Be kind." },
      user("c"),
    ];
    expect((await post(engine, { instructions: "Be brief.", input })).status).toBe(200);
    const called = (id, values) => ({ id, type: "function", function: { name: "f", arguments: values } });
    expect(await lastMessages()).toMatchObject([
      { role: "system", content: "Be brief." },
      user("ab"),
      {
        role: "assistant",
        content: "Wait.",
        reasoning_content: "Hm.",
        tool_calls: [called("1", { a: 1 }), called("2", {})],
      },
      { role: "tool", content: "one", tool_call_id: "1" },
      { role: "tool", content: "two", tool_call_id: "2" },
      { role: "assistant", content: "First.\n\nNo.", reasoning_content: "Long." },
      { role: "system", content: "Be kind." },
      user("c"),
    ]);
  });

  test("images go to the chat request, from a user or a tool", async () => {
    const image = (detail) => ({ type: "input_image", image_url: "data:,", detail, file_id: null });
    const { messages } = await chatRequestFor({
      input: [
        user([image("low"), image()]),
        { type: "function_call_output", call_id: "1", output: [image("original")] },
      ],
    });
    const part = (detail) => ({ type: "image_url", image_url: { url: "data:,", detail } });
    expect(messages.map(({ content }) => content)).toEqual([[part("low"), part("auto")], [part("high")]]);
  });
});

describe("settings", () => {
  test("sampling and the engine's own fields reach the chat request", async () => {
    const same = {
      temperature: 0.5,
      top_p: 0.9,
      top_k: 3,
      seed: 7,
      priority: -1,
      stop: ["x"],
      parallel_tool_calls: false,
      truncation: { type: "retention_ratio", retention_ratio: 0.5 },
      chat_template_kwargs: { enable_thinking: false },
    };
    const format = { name: "a", schema: { type: "object" }, strict: true };
    const chat = await chatRequestFor({
      ...same,
      max_output_tokens: 5,
      reasoning: { effort: "low", summary: "auto" },
      text: { format: { type: "json_schema", ...format }, verbosity: "low" },
      top_logprobs: 2,
    });
    expect(chat).toMatchObject({
      ...same,
      max_tokens: 5,
      reasoning_effort: "low",
      response_format: { type: "json_schema", json_schema: format },
      logprobs: true,
      top_logprobs: 2,
    });
  });

  test.each([
    ["required", ["a", "b"], "required"],
    [tool("b"), ["a", "b"], { type: "function", function: { name: "b" } }],
    [{ type: "allowed_tools", mode: "required", tools: [tool("b")] }, ["b"], "required"],
  ])("tool_choice %j", async (tool_choice, names, chatChoice) => {
    const chat = await chatRequestFor({ tools: [tool("a"), tool("b", { strict: null })], tool_choice });
    expect(chat.tools).toEqual(names.map((name) => ({ type: "function", function: { name } })));
    expect(chat.tool_choice).toEqual(chatChoice);
  });

  test("fields that have no effect are accepted, and a schema that is not strict need not be enforceable", async () => {
    const { engine } = await engineThatSays(["Hello"]);
    const response = await post(engine, {
      input: [user([{ ...inputText("Hi"), prompt_cache_breakpoint: { mode: "explicit" } }])],
      tools: [tool("a", { parameters: UNENFORCEABLE })],
      store: true,
      background: false,
      previous_response_id: null,
      service_tier: "flex",
      prompt_cache_key: "a",
      prompt_cache_retention: "24h",
      prompt_cache_options: { ttl: "30m" },
      stream_options: { include_obfuscation: true },
      include: ["web_search_call.action.sources"],
      metadata: { a: "b" },
    });
    expect(await response.json()).toMatchObject({ status: "completed", store: false, metadata: { a: "b" } });
  });
});

describe("refusals", () => {
  const afterTwo = (...items) => ({
    instructions: "a",
    input: [{ type: "reasoning", summary: [] }, call("0"), ...items],
  });
  test.each([
    [{ previous_response_id: "resp_1" }, /^"previous_response_id" .* nothing is stored. Send the whole conv/],
    [{ conversation: { id: "conv_1" } }, /^"conversation" .* nothing is stored/],
    [{ background: true }, /^"background" .* stream it/],
    [{ prompt: { id: "pmpt_1" }, input: undefined }, /^"prompt" .* "instructions"/],
    [
      { input: [{ type: "item_reference", id: "msg_1" }] },
      /^input\[0\] is an "item_reference".*store: false/,
    ],
    [{ input: [{ id: "msg_1" }] }, /^input\[0\] is an "item_reference"/],
    [
      { input: [user([{ type: "input_image", file_id: "f" }])] },
      /^"file_id" in input\[0\].content\[0\].*data: URL/,
    ],
    [
      { input: [user([{ type: "input_file", file_data: "" }])] },
      /^input\[0\].content\[0\] is an "input_file"/,
    ],
    [{ tools: [tool("a"), { type: "web_search" }] }, /tools\[1\], "type" is "web_search"; only "function"/],
    [
      { tools: [{ type: "function", function: { name: "a" } }] },
      /^"function" in tools\[0\] is the form of chat/,
    ],
    [{ tool_choice: { type: "file_search" } }, /^"tool_choice.type" .* "file_search"/],
    [{ tools: [tool("a")], tool_choice: tool("b") }, /^"tool_choice.name" .* one of the "tools"/],
    [{ input: [{ type: "web_search_call" }] }, /^"type" in input\[0\] .* "web_search_call"/],
    [{ input: undefined, messages: [] }, /^"input" in the request must be/],
    [{ input: [] }, /^"input" .* one or more items/],
    [{ max_output_token: 1 }, /^"max_output_token" in the request is not supported/],
    [{ max_output_tokens: 0 }, /^"max_output_tokens"/],
    [{ n: 2 }, /^"n" .* except as 1/],
    [{ seed: "a" }, /^"seed" in the request/],
    [{ include: ["logprobs"] }, /^"include"/],
    [{ reasoning: { efort: "low" } }, /^"reasoning.efort"/],
    [{ text: { format: { type: "json_schema" } } }, /^"text.format.schema"/],
    [afterTwo(user([{ ...inputText(""), txt: "" }])), /^"txt" in input\[2\].content\[0\]/],
    // The chat request finds these.
    [afterTwo(call("1", { name: "a b" })), /^"name" in input\[2\] must be/],
    [
      afterTwo(user([inputText(""), ...Array(65).fill({ type: "input_image", image_url: "data:," })])),
      /^input\[2\].content\[65\] .* 64 images/,
    ],
    [{ tools: [tool("a b")] }, /^"name" in tools\[0\] must be/],
    [
      {
        tools: [tool("a"), tool("b", { parameters: UNENFORCEABLE, strict: true })],
        tool_choice: { type: "allowed_tools", mode: "auto", tools: [tool("b")] },
      },
      /tools\[1\]\.parameters/,
    ],
    [
      { text: { format: { type: "json_schema", schema: UNENFORCEABLE, strict: true } } },
      /text\.format\.schema/,
    ],
    // Limits.
    [{ input: Array(2e5).fill(0) }, /^input takes the request over its limit/],
    [{ input: [user(Array(2e5).fill(0))] }, /^input\[0\] takes the request over its limit/],
    [{ input: Array(4e4).fill(user("")) }, /^"input" in the request .* up to 32768/],
    [{ tools: [tool("a", { description: "a".repeat(2e6) })] }, /^tools\[0\] .* tools, text.format and/],
    [{ input: Array(6e5).fill({}) }, /500000 objects/],
  ])("case %#", async (body, message) => {
    const { engine, model } = await engineThatSays(["Hello"]);
    const response = await post(engine, { input: "Hi", stream: true, ...body });
    const error = { code: "invalid-request", message: expect.stringMatching(message) };
    expect([response.status, await response.json()]).toMatchObject([400, { error }]);
    expect(model.requests).toEqual([]);
  });

  test("a prompt that is too long has OpenAI's code, unless turns may be dropped", async () => {
    const { engine } = await scriptedEngine();
    const input = [user("a".repeat(300)), { role: "assistant", content: "b" }, user("c")];
    expect((await (await post(engine, { input })).json()).error.code).toBe("context_length_exceeded");
    const { truncation, usage } = await (await post(engine, { input, truncation: "auto" })).json();
    expect([truncation, usage.dropped_messages]).toEqual(["auto", 2]);
  });
});
