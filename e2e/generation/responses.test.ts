/** The Responses API on the real runtime. The model is random, so only the masks make its replies valid. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { zodResponsesFunction, zodTextFormat } from "openai/helpers/zod";
import { createEngine } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { changedCopy } from "../support/copies.ts";

const pathOf = (name) => join(import.meta.dirname, name);

async function clientFor(folder, options = {}) {
  const engine = await createEngine(folder, { quantization: "none", kernels: "portable", ...options });
  onTestFinished(() => engine.dispose());
  return new OpenAI({ apiKey: "none", fetch: engine.fetch });
}

test("a model calls a tool, and then streams an object from the cached prefix", async () => {
  const template = `{# <tool_call>{"name": #}<|start|>{% for m in messages %}{{ m.content }}{% endfor %}`;
  const folder = changedCopy(pathOf("../fixtures/llama"));
  writeFileSync(join(folder, "chat_template.jinja"), template);
  const { responses } = await clientFor(folder, { contextLength: 512 });
  const forecast = z.object({ sky: z.enum(["fog", "sun"]), days: z.int().min(1).max(7) });
  const input = [{ role: "user", content: "Hi" }];
  const body = {
    model: "any",
    input,
    tools: [zodResponsesFunction({ name: "weather", parameters: forecast })],
  };

  const first = await responses.parse({ ...body, tool_choice: { type: "function", name: "weather" } });
  const [call] = first.output;
  expect(forecast.parse(JSON.parse(call.arguments))).toEqual(call.parsed_arguments);

  input.push(call, { type: "function_call_output", call_id: call.call_id, output: "fog" });
  const text = { format: zodTextFormat(forecast, "forecast") };
  const second = await responses.stream({ ...body, tool_choice: "none", text }).finalResponse();
  expect(forecast.parse(JSON.parse(second.output_text))).toEqual(second.output_parsed);
  expect(second.usage.input_tokens_details.cached_tokens).toBeGreaterThan(0);
});

test("an image gives the reply that it gives in a chat, and a bad one is named", {
  tags: "large",
}, async () => {
  const client = await clientFor(pathOf("../images/fixtures/idefics3"));
  const url = `data:image/png;base64,${readFileSync(pathOf("../images/fixtures/wide.png"), "base64")}`;
  const common = { model: "any", temperature: 0, ignore_eos: true };
  const ask = (image_url, detail) =>
    client.responses.create({
      ...common,
      max_output_tokens: 6,
      instructions: "Be brief.",
      input: [{ role: "user", content: [{ type: "input_image", image_url, detail }] }],
    });
  for (const detail of ["low", "auto"]) {
    const messages = [
      { role: "system", content: "Be brief." },
      { role: "user", content: [{ type: "image_url", image_url: { url, detail } }] },
    ];
    const { choices, usage } = await client.chat.completions.create({ ...common, max_tokens: 6, messages });
    expect(await ask(url, detail)).toMatchObject({
      output_text: choices[0].message.content,
      usage: { input_tokens: usage.prompt_tokens },
    });
  }
  await expect(ask("data:image/png;base64,AAAA")).rejects.toThrow("input[0].content[0]");
});
