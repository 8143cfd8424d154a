/** The fields that only a chat has. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { ChatCompletionRequest, ChatMessage, Engine, Tool } from "shaderlm";
import { collect, failsWith, heedsSignal, matches } from "./assertions.ts";
import { HEADER, ONLY_A, ONLY_END, USAGE, useSharedFields } from "./completions.ts";

/**
 * It has Qwen's marks of calls and of reasoning. It prints each field and nothing between them, and a token is a
 * byte, so `prompt_tokens` counts the characters that reached it.
 */
export const TEMPLATE = `{#- <tool_call>{"name": -#}
{%- for tool in tools or [] %}{{ tool.function.name }}{{ tool.function.description or "" }}{% endfor -%}
{%- for message in messages -%}
  {{ message.role }}{{ message.name or "" }}{{ message.reasoning_content or "" }}{{ message.content }}
  {%- for call in message.tool_calls or [] %}{{ call.function.name }}{{ call.function.arguments.sky }}{% endfor -%}
  {{ message.tool_call_id or "" }}
{%- endfor -%}
{%- if refuse %}{{ raise_exception("Refused") }}{% endif -%}
{{ reasoning_effort or "" }}{% if enable_thinking %}<think>{% endif %}`;

const messages: ChatMessage[] = [{ role: "user", content: "Hi" }];
const schema = {
  type: "object",
  properties: { sky: { const: "fog" } },
  required: ["sky"],
  additionalProperties: false,
};
const weather: Tool = {
  type: "function",
  function: { name: "sky", description: "Looks", parameters: schema },
};
const clock: Tool = { type: "function", function: { name: "now" } };
/** Shuns "<", "h" and white space. Where a schema allows it, the model would think or pad without end. */
const TERSE = { 27: -100, 71: -100, 197: -100, 198: -100, 201: -100, 220: -100 };

export async function useChat({ chat: { completions } }: Engine): Promise<void> {
  type Fields = Partial<Omit<ChatCompletionRequest, "stream">>;
  const ask = (fields: Fields) => completions.create({ messages, logit_bias: TERSE, ...fields });
  const promptLength = async (fields: Fields) =>
    (await ask({ max_tokens: 1, ...fields })).usage.prompt_tokens;
  const forced = { messages, logit_bias: ONLY_A, max_tokens: 2 };

  await useSharedFields("chat", async (fields) => {
    const { choices, usage } = await ask(fields);
    const texts = choices.map(({ message }) => message.content);
    return { texts, finish: choices[0]?.finish_reason, tokens: usage.completion_tokens };
  });

  await test("chat: a reply, with log probabilities", async () => {
    const top_logprobs = Array(2).fill({ token: String, logprob: Number, bytes: [Number] });
    const token = { token: "a", logprob: Number, bytes: [97], top_logprobs };
    const message = { role: "assistant", content: "aa", refusal: null };
    const logprobs = { content: [token, token], refusal: null };
    matches(await ask({ ...forced, logprobs: true, top_logprobs: 2, response_format: { type: "text" } }), {
      ...HEADER,
      object: "chat.completion",
      choices: [{ index: 0, message, finish_reason: "length", logprobs }],
      usage: { ...USAGE, prompt_tokens: "userHi".length, completion_tokens: 2 },
    });
    await heedsSignal((options) => completions.create(forced, options));
  });

  await test("chat: a stream, with usage", async () => {
    const stream_options = { include_usage: true };
    const chunks = await collect(await completions.create({ ...forced, stream: true, stream_options }));
    assert.equal(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join(""), "aa");
    const first = { index: 0, delta: { role: "assistant" }, logprobs: null, finish_reason: null };
    matches(chunks[0], { ...HEADER, object: "chat.completion.chunk", choices: [first] });
    matches(chunks.at(-2), { choices: [{ finish_reason: "length" }] });
    matches(chunks.at(-1), { choices: [], usage: USAGE });
  });

  await test("chat: every role and field of a message reaches the template", async () => {
    const call = {
      id: "7",
      type: "function",
      function: { name: "sky", arguments: '{"sky":"fog"}' },
    } as const;
    const conversation: ChatCompletionRequest["messages"] = [
      { role: "system", content: "A" },
      { role: "developer", content: "B" },
      { role: "user", name: "Ann", content: [{ type: "text", text: "C" }] },
      { role: "assistant", reasoning_content: "Hm", tool_calls: [call] },
      { role: "tool", tool_call_id: "7", content: "D" },
    ];
    const prompt = "systemA" + "systemB" + "userAnnC" + "assistantHmskyfog" + "toolD7";
    assert.equal(await promptLength({ messages: conversation }), prompt.length);
  });

  await test("chat: reasoning", async () => {
    assert.equal(await promptLength({ reasoning_effort: "low" }), "userHilow".length);
    const body = { ...forced, chat_template_kwargs: { enable_thinking: true } };
    matches(await ask(body), { choices: [{ message: { content: "", reasoning_content: "aa" } }] });
    const chunks = await collect(await completions.create({ ...body, stream: true }));
    assert.equal(chunks.map(({ choices }) => choices[0]?.delta.reasoning_content ?? "").join(""), "aa");
  });

  await test("chat: truncation", async () => {
    const old: ChatMessage[] = [
      { role: "user", content: "a".repeat(600) },
      { role: "assistant", content: "b" },
    ];
    const long = { ...forced, messages: [...old, ...messages] };
    await failsWith("context-overflow", ask({ ...long, truncation: "disabled" }));
    matches(await ask({ ...long, truncation: "auto" }), { usage: { dropped_messages: 2 } });
  });

  await test("chat: response_format", async () => {
    const json = async (fields: Fields) => JSON.parse((await ask(fields)).choices[0]?.message.content ?? "");
    const json_schema = { name: "weather", description: "The sky", schema, strict: true };
    assert.deepEqual(await json({ response_format: { type: "json_schema", json_schema } }), { sky: "fog" });
    // Tokens 90 and 92 are the braces.
    const logit_bias = { 90: 100, 92: 100, ...ONLY_END };
    assert.deepEqual(await json({ response_format: { type: "json_object" }, logit_bias }), {});
  });

  await test("chat: tools", async () => {
    assert.equal(await promptLength({ tools: [weather], tool_choice: "auto" }), "skyLooksuserHi".length);
    assert.equal(await promptLength({ tools: [weather], tool_choice: "none" }), "userHi".length);
    // A random model never starts a call by itself, so `strict` shows in what it rules out.
    const strict: Tool = { ...weather, function: { ...weather.function, strict: true } };
    await failsWith("invalid-request", ask({ tools: [strict], ignore_eos: true, max_tokens: 1 }));

    // With the end token shunned, only `parallel_tool_calls` keeps the model from a second call.
    const once = { parallel_tool_calls: false, logit_bias: { ...TERSE, 258: -100 } };
    const { choices } = await ask({ tools: [weather], tool_choice: "required", ...once });
    const call = { id: String, type: "function", function: { name: "sky", arguments: String } };
    matches(choices, [{ finish_reason: "tool_calls", message: { content: "", tool_calls: [call] } }]);
    assert.deepEqual(JSON.parse(choices[0]?.message.tool_calls?.[0]?.function.arguments ?? ""), {
      sky: "fog",
    });

    const tool_choice = { type: "function", function: { name: "now" } } as const;
    const body = { messages, tools: [weather, clock], tool_choice, logit_bias: TERSE };
    const stream = await completions.create({ ...body, stream: true });
    const pieces = (await collect(stream)).flatMap((chunk) => chunk.choices[0]?.delta.tool_calls ?? []);
    matches(pieces[0], { index: 0, id: String, type: "function", function: { name: "now" } });
    assert.deepEqual(JSON.parse(pieces.map((piece) => piece.function.arguments).join("")), {});
  });
}
