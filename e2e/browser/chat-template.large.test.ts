/** The code for these requests is fetched on demand, by the page and by its worker. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { openPage } from "./page.ts";

const page = await openPage({ model: join(import.meta.dirname, "../fixtures/mistral") });

test("a worker takes a chat template, two system messages and a list of prompts", async () => {
  const result = await page.evaluate(async () => {
    const options = { worker: true, quantization: "none", kernels: "portable", contextLength: 128 };
    const refusal = await createEngine("./model", { ...options, chatTemplate: "{% if" }).catch(
      (error) => error,
    );
    const engine = await createEngine("./model", { ...options, chatTemplate: "{{ messages[0].content }}!" });
    const messages = ["a", "b"].map((content) => ({ role: "system", content }));
    const chat = await engine.chat.completions.create({ messages, max_tokens: 1 });
    const list = await engine.completions.create({ prompt: ["a", "b"], max_tokens: 1 });
    await engine.dispose();
    return [refusal.code, chat.usage.prompt_tokens, list.choices.length];
  });
  expect(result).toEqual(["invalid-option", "a\n\nb!".length, 2]);
});
