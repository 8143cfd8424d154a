/** The families' published templates, against transformers. Run text-reference/families.py first. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { FAMILIES } from "../../src/engine/testing/families.ts";
import { askBothWays, failure, scriptedEngine } from "../../src/engine/testing/scripted-engine.ts";
import { ChatTemplate } from "../../src/text/chat-template.ts";
import { TEST_CACHE } from "../support/hub-cache.ts";

const path = join(TEST_CACHE, "families.json");
const { now, chats, values, families = [] } = existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : {};

const SYNTAX_BY_NAME = [
  [/qwen3_(5|6|coder)/, "xml"],
  [/qwen|SmolLM3/, "hermes"],
  [/gemma4/, "gemma4"],
  [/gptoss/, "gptOss"],
  [/lfm2/, "lfm2"],
  [/llama3_/, "llama"],
  [/mistral_medium/, "ministral"],
  [/phi4/, "phi4"],
  [/granite/, "granite"],
];
const ENDS = ["<|im_end|>", "<|eot_id|>", "<|return|>"];

/** The chat as OpenAI's clients send it. */
function requestOf([messages, { tools, ...chat_template_kwargs }]) {
  const asText = (key, value) => (key === "arguments" ? JSON.stringify(value) : value);
  return { messages: JSON.parse(JSON.stringify(messages, asText)), tools, chat_template_kwargs, stop: ENDS };
}

afterAll(() => vi.useRealTimers());

if (families.length === 0) test.skip("needs e2e/text-reference/families.py to have run", () => {});

describe.each(families)("$name", ({ name, template, prompts, reply }) => {
  const family = FAMILIES[SYNTAX_BY_NAME.find(([pattern]) => pattern.test(name))?.[1]];
  const load = () =>
    scriptedEngine({
      script: reply ?? family?.reply,
      files: { "chat_template.jinja": template },
      special: [...ENDS, ...(family?.special ?? [])],
      added: family?.added,
      contextLength: 9000,
    });

  test.each(chats.map((chat, index) => [index, chat]))("renders chat %i", (index, [messages, variables]) => {
    vi.setSystemTime(now);
    const render = () =>
      new ChatTemplate(template, { bos_token: "<s>", eos_token: "</s>" }).render(messages, variables);
    if (prompts[index] === null) expect(render).toThrow(failure("template-failed"));
    else expect(render()).toBe(prompts[index]);
  });

  test.runIf(!family)("has no tools", async () => {
    const { engine } = await load();
    await expect(engine.chat.completions.create(requestOf(chats[2]))).rejects.toEqual(
      failure("invalid-request", "no place"),
    );
  });

  test.runIf(family)("shows the model its tool, its call and the result", async () => {
    vi.setSystemTime(now);
    const { engine, model } = await load();
    const { choices } = await engine.chat.completions.create(requestOf(chats[3]));
    const prompt = await engine.detokenize(model.requests[0].prompt);
    if (reply) expect(prompt).toBe(prompts[3]);
    else {
      expect(prompt).toMatch(/Be brief.*city.*Is x\[0\] < 1.*weather.*Aquila.*fog/s);
      expect(choices[0].message.tool_calls[0].function.name).toBe("weather");
    }
  });

  test.runIf(reply)("the call that it writes is read back", async () => {
    const { content, reasoning, calls } = await askBothWays((await load()).engine, requestOf(chats[2]));
    expect(calls.map(([tool, json]) => [tool, JSON.parse(json)])).toEqual([["weather", values]]);
    expect([content, reasoning]).toEqual(["", reply.includes("Hm.") ? "Hm." : ""]);
  });
});
