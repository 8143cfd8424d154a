/** Conversations that clients send, on published chat templates from llama.cpp's source. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { weather } from "../../src/engine/testing/families.ts";
import { scriptedEngine } from "../../src/engine/testing/scripted-engine.ts";
import { llamaCppSource } from "../support/llama-cpp.ts";

const user = { role: "user", content: "Hi" };

async function promptOf(name, body) {
  const template = readFileSync(join(llamaCppSource(), "models", "templates", `${name}.jinja`), "utf8");
  const { engine, model } = await scriptedEngine({
    files: { "chat_template.jinja": template },
    contextLength: 9000,
  });
  await engine.chat.completions.create({ messages: [user], ...body, max_tokens: 1 });
  return engine.detokenize(model.requests[0].prompt);
}

test.each([
  ["Qwen3.5-4B", "One.\n\nTwo."],
  ["mistralai-Ministral-3-14B-Reasoning-2512", "One.\n\nTwo."],
  ["HuggingFaceTB-SmolLM3-3B", "One.\n\nTwo."],
  ["openai-gpt-oss-120b", "One.\n\nTwo."],
  ["deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", "One.\n\nTwo."],
  ["Qwen-Qwen3-0.6B", "One.<|im_end|>\n<|im_start|>system\nTwo."],
])("%s shows a system and a developer message", async (name, shown) => {
  const messages = [{ role: "system", content: "One." }, { role: "developer", content: "Two." }, user];
  expect(await promptOf(name, { messages })).toContain(shown);
});

test.each([
  ["Qwen3.5-4B", "One.\n\nTwo."],
  ["mistralai-Ministral-3-14B-Reasoning-2512", "One.\n\nTwo."],
  ["HuggingFaceTB-SmolLM3-3B", "One.\n\nTwo."],
  ["openai-gpt-oss-120b", "One.\n\nTwo."],
  ["deepseek-ai-DeepSeek-R1-Distill-Qwen-32B", "One.\n\nTwo."],
  ["Qwen-Qwen3-0.6B", "Hello<|im_end|>\n<|im_start|>system\nTwo."],
])("%s shows a system message that comes later", async (name, shown) => {
  const earlier = [{ role: "system", content: "One." }, user, { role: "assistant", content: "Hello" }];
  const messages = [...earlier, { role: "system", content: "Two." }, user];
  expect(await promptOf(name, { messages })).toContain(shown);
});

test.each(["Qwen3.5-4B", "Qwen-Qwen3-0.6B", "HuggingFaceTB-SmolLM3-3B", "google-gemma-4-31B-it"])(
  "reasoning_effort switches the thinking of %s",
  async (name) => {
    const [off, on] = await Promise.all(
      [false, true].map((enable_thinking) => promptOf(name, { chat_template_kwargs: { enable_thinking } })),
    );
    expect(on).not.toBe(off);
    expect(await promptOf(name, { reasoning_effort: "none" })).toBe(off);
    expect(await promptOf(name, { reasoning_effort: "low" })).toBe(on);
  },
);

test("gpt-oss gets the level of reasoning_effort", async () => {
  expect(await promptOf("openai-gpt-oss-120b", { reasoning_effort: "high" })).toContain("Reasoning: high");
});

test.each([
  "openai-gpt-oss-120b",
  "google-gemma-4-31B-it",
  "Qwen3.5-4B",
  "Qwen3-Coder",
  "Qwen-Qwen3-0.6B",
  "LFM2-8B-A1B",
  "LFM2.5-8B-A1B",
  "mistralai-Ministral-3-14B-Reasoning-2512",
  "mistralai-Mistral-Nemo-Instruct-2407",
  "ibm-granite-granite-3.3-2B-Instruct",
  "ibm-granite-granite-4.0",
  "meta-llama-Llama-3.2-3B-Instruct",
])("%s goes on after a call that was cut off", async (name) => {
  const call = { id: "1", type: "function", function: { name: "weather", arguments: '{"city": "Reykja' } };
  const messages = [user, { role: "assistant", content: "", tool_calls: [call] }];
  for (const next of [{ role: "tool", tool_call_id: "1", content: "Bad JSON" }, user])
    expect(await promptOf(name, { messages: [...messages, next], tools: [weather] }), next.role).toContain(
      "Reykja",
    );
});
