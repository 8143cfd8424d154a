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

const [one, two] = [
  { role: "system", content: "One." },
  { role: "developer", content: "Two." },
];
const NEIGHBOURS = [one, two, user];
const APART = [one, user, { role: "assistant", content: "Hello" }, two, user];

test.each([
  "Qwen3.5-4B",
  "mistralai-Ministral-3-14B-Reasoning-2512",
  "HuggingFaceTB-SmolLM3-3B",
  "openai-gpt-oss-120b",
  "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
])("%s gets a system and a developer message as one", async (name) => {
  for (const messages of [NEIGHBOURS, APART])
    expect(await promptOf(name, { messages })).toContain("One.\n\nTwo.");
});

test("Qwen3 gets each system message in its place", async () => {
  const second = "<|im_end|>\n<|im_start|>system\nTwo.";
  expect(await promptOf("Qwen-Qwen3-0.6B", { messages: NEIGHBOURS })).toContain(`One.${second}`);
  expect(await promptOf("Qwen-Qwen3-0.6B", { messages: APART })).toContain(`Hello${second}`);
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
