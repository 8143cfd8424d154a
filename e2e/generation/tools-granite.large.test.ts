/** A published model uses a tool of its own accord, through OpenAI's client. */
import OpenAI from "openai";
import { createEngine } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { cachedModel } from "../support/hub-cache.ts";

const GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct";
const tools = [
  {
    type: "function",
    function: {
      name: "get_weather",
      description: "Get the current weather in a city",
      parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
  },
];

test("Granite calls a weather tool unforced, and answers from the result", async () => {
  const options = { quantization: "none", kernels: "portable", contextLength: 512 };
  const engine = await createEngine(await cachedModel(GRANITE), options);
  onTestFinished(engine.dispose);
  const client = new OpenAI({ apiKey: "none", fetch: engine.fetch, timeout: 3_600_000 });
  const messages = [{ role: "user", content: "What is the weather in Paris?" }];
  const body = { model: GRANITE, messages, tools, temperature: 0, max_tokens: 40 };

  const [asking] = (await client.chat.completions.stream(body).finalChatCompletion()).choices;
  console.log(JSON.stringify(asking));
  expect(asking).toMatchObject({ finish_reason: "tool_calls", message: { content: "" } });
  const [call, ...others] = asking.message.tool_calls;
  expect([call.function.name, JSON.parse(call.function.arguments), others]).toEqual([
    "get_weather",
    { city: "Paris" },
    [],
  ]);

  const result = JSON.stringify({ celsius: 17, sky: "foggy" });
  messages.push(asking.message, { role: "tool", tool_call_id: call.id, content: result });
  const { choices, usage } = await client.chat.completions.create(body);
  console.log(JSON.stringify({ choices, usage }));
  expect(choices[0].message.content).toMatch(/17.*fog|fog.*17/is);
  expect(choices[0].message.tool_calls).toBeUndefined();
  expect(usage.prompt_tokens_details.cached_tokens).toBeGreaterThan(100);
});
