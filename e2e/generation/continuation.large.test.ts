/** A real model's reply, cut by `max_tokens` and continued, is the reply that it gives uncut. */
import { createEngine } from "shaderlm";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SMOLLM2 } from "../accuracy/testing/published.ts";
import { cachedModel } from "../support/hub-cache.ts";

let engine: Awaited<ReturnType<typeof createEngine>>;
beforeAll(async () => {
  engine = await createEngine(await cachedModel(SMOLLM2), { quantization: "none", contextLength: 256 });
});
afterAll(() => engine?.dispose());

const schema = {
  type: "object",
  properties: { city: { type: "string" }, country: { type: "string" } },
  required: ["city", "country"],
  additionalProperties: false,
};

test.each([
  ["text", "List three fruits, one on each line.", {}],
  [
    "JSON",
    "Give the capital of France and its country as JSON.",
    { response_format: { type: "json_schema", json_schema: { schema } } },
  ],
])("%s goes on where it was cut", async (_, question, format) => {
  const TOKENS = 16;
  const messages = [{ role: "user", content: question }];
  async function ask(body) {
    const { choices } = await engine.chat.completions.create({
      ...format,
      messages,
      temperature: 0,
      ...body,
    });
    return choices[0];
  }

  const uncut = await ask({ max_tokens: TOKENS });
  for (const cutAt of [3, 8]) {
    const { message, finish_reason } = await ask({ max_tokens: cutAt });
    expect(finish_reason).toBe("length");
    const rest = await ask({
      messages: [...messages, message],
      continue_final_message: true,
      max_tokens: TOKENS - cutAt,
    });
    expect(message.content + rest.message.content).toBe(uncut.message.content);
    expect(rest.finish_reason).toBe(uncut.finish_reason);
  }
});
