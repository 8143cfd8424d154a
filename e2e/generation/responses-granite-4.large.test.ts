/** granite-4.0-350m behind the AI SDK's default OpenAI provider, which speaks the Responses API. */
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import { createEngine } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { GRANITE_4 } from "../accuracy/testing/published.ts";
import { cachedModel } from "../support/hub-cache.ts";

test("it streams an answer from a tool's result, and then gives that answer as an object", async () => {
  const engine = await createEngine(await cachedModel(GRANITE_4));
  onTestFinished(() => engine.dispose());
  const model = createOpenAI({ fetch: engine.fetch, apiKey: "none" })(GRANITE_4);
  const settings = { model, temperature: 0, maxOutputTokens: 48 };
  const get_weather = tool({
    description: "The weather now",
    inputSchema: z.object({ city: z.string() }),
    execute: () => ({ celsius: 17 }),
  });

  const messages = [{ role: "user", content: "What is the weather in Paris?" }];
  const result = streamText({ ...settings, messages, tools: { get_weather }, stopWhen: stepCountIs(2) });
  expect(await result.steps).toMatchObject([
    { toolCalls: [{ input: { city: "Paris" } }] },
    { text: expect.stringMatching(/Paris.*17/s) },
  ]);

  messages.push(...(await result.responseMessages), { role: "user", content: "Say that as JSON." });
  const output = Output.object({ schema: z.object({ city: z.string(), celsius: z.int() }) });
  expect((await generateText({ ...settings, messages, output })).output).toEqual({
    city: "Paris",
    celsius: 17,
  });
});
