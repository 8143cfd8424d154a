/** Constraints and log probabilities on the real runtime. The model is random, so only the masks make it valid. */
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, tool } from "ai";
import Ajv from "ajv/dist/2020";
import addFormats from "ajv-formats";
import OpenAI from "openai";
import { createEngine } from "shaderlm";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { SCHEMAS } from "../../src/text/grammar/testing/schemas.ts";

const messages = [{ role: "user", content: "Hi" }];
/** The fixture's first 256 tokens are bytes. Left alone, it would hardly ever close a string or a list. */
let logit_bias;
let engine;
let client;

beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), "shaderlm-"));
  cpSync(join(import.meta.dirname, "../fixtures", "llama"), folder, { recursive: true });
  writeFileSync(
    join(folder, "chat_template.jinja"),
    `{# <tool_call>{"name": #}<|start|>{{ messages[-1].content }}`,
  );
  engine = await createEngine(folder, { quantization: "none", kernels: "portable", contextLength: 512 });
  client = new OpenAI({ apiKey: "none", fetch: engine.fetch });
  const closers = await engine.tokenize('"]}<|end|>');
  logit_bias = Object.fromEntries(closers.map((id) => [id, 4]));
  return () => rmSync(folder, { recursive: true });
});
afterAll(() => engine?.dispose());

const ajv = addFormats(new Ajv({ strict: false, logger: false }));
// The first is not of this Ajv's draft. For the second, a random model must hit on a word by chance.
const LEFT_OUT = ["draft 7 tuples", "unanchored patterns"];
const cases = Object.entries(SCHEMAS).filter(([name]) => !LEFT_OUT.includes(name));

test.each(cases.slice(0, 30))("Ajv accepts the reply for %s", async (name, [schema]) => {
  const response_format = { type: "json_schema", json_schema: { name, schema } };
  const body = { model: "any", messages, response_format, logit_bias, temperature: 1, seed: name.length };
  const [{ message, finish_reason }] = (await client.chat.completions.create(body)).choices;
  const { $schema, ...rules } = schema;
  expect(finish_reason, message.content).toBe("stop");
  expect(ajv.validate(rules, JSON.parse(message.content)), message.content).toBe(true);
});

test("the AI SDK gets the call that it requires", async () => {
  const inputSchema = z.object({ sky: z.enum(["fog", "sun"]), days: z.int().min(1).max(7) });
  const { toolCalls, finishReason } = await generateText({
    model: createOpenAICompatible({ name: "shaderlm", baseURL: "http://localhost/v1", fetch: engine.fetch })(
      "any",
    ),
    prompt: "Hi",
    tools: { weather: tool({ inputSchema }) },
    toolChoice: "required",
    providerOptions: { shaderlm: { logit_bias } },
  });
  expect([finishReason, toolCalls[0].toolName]).toEqual(["tool-calls", "weather"]);
  expect(inputSchema.safeParse(toolCalls[0].input).success).toBe(true);
});

describe("a keyword that cannot be enforced", () => {
  const tags = { type: "array", items: { type: "string", maxLength: 2 }, maxItems: 2 };
  const schemaWith = (more) => ({
    type: "object",
    properties: { tags: { ...tags, ...more } },
    required: ["tags"],
  });
  const schema = schemaWith({ uniqueItems: true });
  const ask = (fields) =>
    client.chat.completions.create({ model: "any", messages, logit_bias, seed: 1, ...fields });
  const format = (strict) => ({
    response_format: { type: "json_schema", json_schema: { name: "a", schema, strict } },
  });
  const forced = (strict) => ({
    tools: [
      { type: "function", function: { name: "other", strict: true } },
      { type: "function", function: { name: "tag", parameters: schema, strict } },
    ],
    tool_choice: { type: "function", function: { name: "tag" } },
  });

  test("is left to the model without strict, and the rest is enforced", async () => {
    const [reply, call] = await Promise.all([ask(format(null)), ask(forced(undefined))]);
    const texts = [
      reply.choices[0].message.content,
      call.choices[0].message.tool_calls[0].function.arguments,
    ];
    for (const text of texts) expect(ajv.validate(schemaWith({}), JSON.parse(text)), text).toBe(true);
  });

  test.each([
    ["response_format.json_schema.schema", format(true)],
    ["tools[1].function.parameters", forced(true)],
  ])("is refused with strict, in %s", async (path, fields) => {
    const message = expect.stringContaining(`${path}.properties.tags.uniqueItems cannot be enforced`);
    await expect(ask(fields)).rejects.toMatchObject({ status: 400, message });
  });
});

test("log probabilities are those of the logits, and n choices differ and share the prompt", async () => {
  const prompt = await engine.tokenize("Once upon");
  const logits = [...(await engine.logits(prompt))].sort((a, b) => b - a);
  const total = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
  const [{ logprobs }] = (
    await client.completions.create({ prompt, max_tokens: 1, logprobs: 0, ignore_eos: true })
  ).choices;
  expect(logprobs.token_logprobs).toEqual([expect.closeTo(logits[0] - total, 3)]);

  const body = { prompt, max_tokens: 6, ignore_eos: true, temperature: 2, seed: 3 };
  const { choices, usage } = await engine.completions.create({ ...body, n: 2 });
  expect(choices[0].text).toBe((await engine.completions.create(body)).choices[0].text);
  expect(choices[1].text).not.toBe(choices[0].text);
  expect([usage.prompt_tokens, usage.completion_tokens]).toEqual([prompt.length, 12]);
});
