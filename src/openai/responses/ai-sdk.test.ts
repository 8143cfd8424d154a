/** The Responses API under the AI SDK's default OpenAI provider, which takes its replies to be stored. */
import { createOpenAI } from "@ai-sdk/openai";
import {
  convertToModelMessages,
  generateObject,
  generateText,
  Output,
  readUIMessageStream,
  stepCountIs,
  streamObject,
  streamText,
  tool,
} from "ai";
import * as version6 from "ai-6";
import { createOpenAI as createOpenAiOf6 } from "ai-sdk-openai-3";
import { describe, expect, test } from "vitest";
import { collect } from "../../engine/testing/scripted-engine.ts";
import { ShaderLMError } from "../../error.ts";
import { CALL, engineThatSays, eventsOf, PLACE, place, post, THOUGHT } from "./testing/requests.ts";

const modelOf = ({ fetch }, id = "any") => createOpenAI({ fetch, apiKey: "none" })(id);
const tools = { weather: tool({ inputSchema: place, execute: ({ city }) => `fog in ${city}` }) };
const LONG = 'It is: "foggy" 😀.\n'.repeat(60);
const REPLIES = [`${THOUGHT}Wait.${CALL}`, `<think>\nSo.\n</think>\n\n${LONG}`, "Bye"];
const IN_LONG_BATCHES = { batchSize: 50 };
const HISTORY = [
  { role: "user", content: "Hi" },
  { content: "Wait.", reasoning_content: "Hm.", tool_calls: [{ function: { arguments: PLACE } }] },
  { role: "tool", content: "fog in L'Aquila é" },
  { role: "assistant", content: LONG, reasoning_content: "So." },
  { role: "user", content: "Thanks" },
];
const uiMessage = (text) => ({ id: text, role: "user", parts: [{ type: "text", text }] });

/** As from Chromium to a server, where a script cannot set it. */
const withoutUserAgent = ({ fetch }) => ({
  fetch: (url, { headers: { "user-agent": _, ...headers }, ...init }) => fetch(url, { ...init, headers }),
});

describe.each([
  ["streamText", streamText],
  ["generateText", generateText],
])("%s", (_, run) => {
  test.each([
    ["as it is", (engine) => ({ model: modelOf(engine) })],
    ["with no user agent", (engine) => ({ model: modelOf(withoutUserAgent(engine)) })],
    ["under a reasoning model's name", (engine) => ({ model: modelOf(engine, "gpt-5") })],
    [
      "with store: false",
      (engine) => ({ model: modelOf(engine), providerOptions: { openai: { store: false } } }),
    ],
  ])("keeps text and reasoning over steps, turns and engines, %s", async (_, optionsFor) => {
    const first = await engineThatSays(REPLIES, IN_LONG_BATCHES);
    const messages = [HISTORY[0]];
    const result = await run({ ...optionsFor(first.engine), messages, tools, stopWhen: stepCountIs(2) });
    expect(await result.steps).toMatchObject([
      { reasoningText: "Hm.", text: "Wait.", finishReason: "tool-calls", toolCalls: [{ input: PLACE }] },
      { reasoningText: "So.", text: LONG, finishReason: "stop", warnings: [] },
    ]);

    const { engine, lastMessages } = await engineThatSays(["Bye"]);
    messages.push(...JSON.parse(JSON.stringify(await result.responseMessages)), HISTORY[4]);
    expect(await (await run({ ...optionsFor(engine), messages, tools })).text).toBe("Bye");
    expect(await lastMessages()).toMatchObject(HISTORY);
  });

  test("returns an object", async () => {
    const { engine } = await engineThatSays([THOUGHT + JSON.stringify(PLACE)]);
    const result = await run({
      model: modelOf(engine),
      prompt: "Hi",
      output: Output.object({ schema: place }),
    });
    expect(await result.output).toEqual(PLACE);
  });
});

// npm installs version 6 on Node 20.
test.each([
  ["streamed", version6.streamText, (engine) => engine],
  ["with no user agent", version6.streamText, withoutUserAgent],
  ["whole", version6.generateText, (engine) => engine],
])("version 6 keeps text and reasoning over steps and turns, %s", async (_, run, reach) => {
  const { engine, lastMessages } = await engineThatSays(REPLIES, IN_LONG_BATCHES);
  const model = createOpenAiOf6({ fetch: reach(engine).fetch, apiKey: "none" })("any");
  const messages = [HISTORY[0]];
  const result = await run({ model, messages, tools, stopWhen: version6.stepCountIs(2) });
  expect([await result.reasoningText, await result.text]).toEqual(["So.", LONG]);
  messages.push(...(await result.response).messages, HISTORY[4]);
  expect(await (await run({ model, messages, tools })).text).toBe("Bye");
  expect(await lastMessages()).toMatchObject(HISTORY);
});

test("generateObject and streamObject return an object", async () => {
  const { engine } = await engineThatSays([THOUGHT + JSON.stringify(PLACE)]);
  const options = { model: modelOf(engine), prompt: "Hi", schema: place };
  expect((await generateObject(options)).object).toEqual(PLACE);
  expect((await collect(streamObject(options).partialObjectStream)).at(-1)).toEqual(PLACE);
});

describe("the messages of useChat", () => {
  /** The assistant's message, as it stands after each chunk. */
  async function snapshotsOf(engine, messages) {
    const options = { messages: await convertToModelMessages(messages), tools, stopWhen: stepCountIs(2) };
    const stream = streamText({ model: modelOf(engine), ...options }).toUIMessageStream();
    return collect(readUIMessageStream({ stream, terminateOnError: true }));
  }

  test("hold the whole conversation", async () => {
    const { engine, lastMessages } = await engineThatSays(REPLIES, IN_LONG_BATCHES);
    const reply = (await snapshotsOf(engine, [uiMessage("Hi")])).at(-1);
    expect(reply.parts.flatMap(({ text }) => text ?? [])).toEqual(["Hm.", "Wait.", "So.", LONG]);
    await snapshotsOf(engine, [uiMessage("Hi"), reply, uiMessage("Thanks")]);
    expect(await lastMessages()).toMatchObject(HISTORY);
  });

  test.each([1, 700])(
    "hold all but the end of a reply that was stopped after %i characters",
    async (length) => {
      const { engine, lastMessages } = await engineThatSays([LONG, "Bye"], IN_LONG_BATCHES);
      const stopped = (await snapshotsOf(engine, [uiMessage("Hi")])).find(({ parts }) =>
        parts.some(({ text }) => text?.length >= length),
      );
      await snapshotsOf(engine, [uiMessage("Hi"), stopped, uiMessage("Go on")]);
      const [, { content }] = await lastMessages();
      expect(LONG.startsWith(content)).toBe(true);
      expect(content.length).toBeGreaterThan(Math.max(length - 400, 0));
    },
  );
});

test("a failure in mid-stream is reported once", async () => {
  const { engine, model } = await engineThatSays([LONG]);
  model.gate = () => model.tokenCount > 9 && Promise.reject(new ShaderLMError("gpu-error", "It broke."));
  const errors = [];
  const result = streamText({
    model: modelOf(engine),
    prompt: "Hi",
    onError: ({ error }) => errors.push(error),
  });
  expect(await result.finishReason).toBe("error");
  expect(errors).toMatchObject([{ message: "It broke." }]);
});

test.each([
  ["a request that is written by hand", {}, {}],
  ["another program", { authorization: "Bearer none", "user-agent": "curl/8" }, {}],
  ["OpenAI's client in a browser", { authorization: "Bearer none", "x-stainless-lang": "js" }, {}],
  ["a request that stores nothing", { "user-agent": "ai-sdk/openai" }, { store: false }],
])("%s gets no carriers", async (_, headers, fields) => {
  const { engine } = await engineThatSays(["Hello"]);
  const input = [{ role: "user", content: [{ type: "input_text", text: "Hi" }] }];
  const events = await eventsOf(await post(engine, { input, stream: true, ...fields }, { headers }));
  expect(events.at(-1).response.output).toMatchObject([{ type: "message" }]);
});

test("a carrier's text cannot be multiplied by references", async () => {
  const { engine } = await engineThatSays(["Hello"]);
  const input = [{ role: "user", content: [{ type: "input_text", text: "Hi" }] }];
  const headers = { "user-agent": "ai-sdk/openai" };
  const { output } = (await eventsOf(await post(engine, { input, stream: true }, { headers }))).at(
    -1,
  ).response;
  input.push(...output.map(({ id }) => ({ type: "item_reference", id })));
  expect((await post(engine, { input })).status).toBe(200);
  expect((await post(engine, { input: [...input, input[1]] })).status).toBe(400);
});

test("a carrier that comes twice counts once, and is known without its text", async () => {
  const { engine, lastMessages } = await engineThatSays(["Hello"]);
  const id = `msg_${"0".repeat(32)}`;
  const carrier = (digit, text) => ({ id: `cmp_${digit.repeat(32)}.${id}:${text}` });
  await post(engine, { input: [{ id }, carrier("1", "a"), carrier("2", "b"), carrier("1", "c")] });
  expect(await lastMessages()).toEqual([{ role: "assistant", content: "ab" }]);
});
