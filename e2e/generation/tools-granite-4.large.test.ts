/** granite-4.0-350m calls tools with the default options, first in the README's example as it is written. */
import { readFileSync } from "node:fs";
import OpenAI from "openai";
import { createEngine } from "shaderlm";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { GRANITE_4 } from "../accuracy/testing/published.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { startHub } from "../support/stand-in-hub.ts";

const AsyncFunction = (async () => {}).constructor;

test("the README's example answers from its tool's result", async () => {
  const readme = readFileSync(new URL("../../README.md", import.meta.url), "utf8");
  const [, body] = /```js\nimport \{ createEngine \} from "shaderlm";\n(.*?tool_calls.*?)\n```/s.exec(readme);
  const hub = await startHub({ [GRANITE_4]: await cachedModel(GRANITE_4) }, { blankHashes: true });
  onTestFinished(hub.close);
  const fromStandIn = (id) => createEngine(id, { hubUrl: hub.url, cache: false, onWarning() {} });
  const log = vi.fn();
  await AsyncFunction("createEngine", "console", body)(fromStandIn, { log });
  console.log(log.mock.calls);
  expect(log.mock.calls).toEqual([[expect.stringMatching(/Paris.*(17.*fog|fog.*17)/is)]]);
});

describe("through OpenAI's client", () => {
  const toolNamed = (name, description) => {
    const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
    return { type: "function", function: { name, description, parameters } };
  };
  const tools = [toolNamed("get_weather", "The weather now"), toolNamed("get_time", "The local time")];
  const asking = (content, fields) => {
    const messages = [{ role: "user", content }];
    return { model: GRANITE_4, messages, tools, temperature: 0, max_tokens: 48, ...fields };
  };
  const callsOf = ({ message }) =>
    message.tool_calls?.map((call) => [call.function.name, JSON.parse(call.function.arguments)]);

  let engine;
  let completions;
  beforeAll(async () => {
    engine = await createEngine(await cachedModel(GRANITE_4));
    completions = new OpenAI({ apiKey: "none", fetch: engine.fetch, timeout: 3_600_000 }).chat.completions;
  });
  afterAll(() => engine?.dispose());

  test("it streams two calls, and answers from both results", async () => {
    const body = asking("What is the weather in Paris and in Rome?");
    const [choice] = (await completions.stream(body).finalChatCompletion()).choices;
    expect(choice).toMatchObject({ finish_reason: "tool_calls", message: { content: "" } });
    expect(callsOf(choice)).toEqual([
      ["get_weather", { city: "Paris" }],
      ["get_weather", { city: "Rome" }],
    ]);

    const results = choice.message.tool_calls.map(({ id }, index) => {
      return { role: "tool", tool_call_id: id, content: JSON.stringify({ celsius: [17, 29][index] }) };
    });
    body.messages.push(choice.message, ...results);
    const { choices } = await completions.stream(body).finalChatCompletion();
    expect(choices[0].message.content).toMatch(/Paris.*17.*Rome.*29/s);
  });

  test.for([
    [
      "required",
      "Hello from Oslo!",
      "required",
      [[expect.stringMatching(/^get_/), { city: expect.any(String) }]],
    ],
    [
      "a name",
      "What is the weather in Oslo?",
      { type: "function", function: { name: "get_time" } },
      [["get_time", { city: "Oslo" }]],
    ],
    ["none", "What is the weather in Oslo?", "none", undefined],
  ])("it obeys a tool_choice of %s", async ([, content, tool_choice, calls]) => {
    const [choice] = (await completions.create(asking(content, { tool_choice, max_tokens: calls ? 48 : 8 })))
      .choices;
    expect(callsOf(choice)).toEqual(calls);
    expect(choice.message.content).toEqual(calls ? "" : expect.stringMatching(/^[^<]+$/));
  });
});
