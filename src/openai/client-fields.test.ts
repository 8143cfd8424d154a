/** Fields that clients and gateways send, and that must leave the prompt as it is without them. */
import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";
import { expect, test } from "vitest";
import { scriptedEngine } from "../engine/testing/scripted-engine.ts";

const template = `{# <tool_call>{"name": tool_calls #}{{ tools | tojson }}{{ messages | tojson }}`;
const { engine, model } = await scriptedEngine({
  files: { "chat_template.jinja": template },
  contextLength: 2000,
});
const lastPrompt = () => engine.detokenize(model.requests.at(-1).prompt);

async function promptWith({ request, user, part, assistant, call, called, tool, declared }) {
  const calls = [{ id: "1", type: "function", ...call, function: { name: "a", arguments: "{}", ...called } }];
  await engine.chat.completions.create({
    messages: [
      { role: "user", content: [{ type: "text", text: "Hi", ...part }], ...user },
      { role: "assistant", content: "No.", tool_calls: calls, ...assistant },
    ],
    tools: [{ type: "function", ...tool, function: { name: "a", ...declared } }],
    ...request,
  });
  return lastPrompt();
}

const cached = { cache_control: { type: "ephemeral" } };
const nulls = (keys) => Object.fromEntries(keys.split(" ").map((key) => [key, null]));

test.each(
  Object.entries({
    "OpenAI's request": {
      request: {
        store: true,
        verbosity: "low",
        service_tier: "flex",
        metadata: { a: "b" },
        prompt_cache_retention: "24h",
        prompt_cache_options: { mode: "explicit" },
        stream_options: { include_obfuscation: true },
      },
      part: { prompt_cache_breakpoint: { mode: "explicit" } },
    },
    "OpenAI's helpers, and a stored message": {
      assistant: { id: "a", parsed: { a: 1 }, refusal: "", annotations: [{ type: "url_citation" }] },
      call: { index: 0 },
      called: { parsed_arguments: {} },
    },
    "a refusal, which is what the assistant said": { assistant: { content: null, refusal: "No." } },
    "a refusal as a part": { assistant: { content: [{ type: "refusal", refusal: "No." }] } },
    "Python's model_dump()": {
      assistant: nulls("refusal annotations audio function_call parsed name"),
      call: nulls("custom"),
      tool: nulls("custom"),
      declared: nulls("description parameters strict"),
    },
    LiteLLM: {
      user: cached,
      part: cached,
      assistant: {
        provider_specific_fields: { a: 1 },
        thinking_blocks: [{}],
        reasoning_items: [{}],
        images: [],
      },
      call: { provider_specific_fields: {} },
      called: { provider_specific_fields: {} },
      tool: cached,
      declared: { eager_input_streaming: true },
    },
    OpenRouter: {
      request: {
        ...cached,
        usage: { include: true },
        include_reasoning: true,
        models: ["a"],
        provider: {},
        session_id: "a",
      },
      assistant: { ...cached, reasoning_details: [{ type: "reasoning.encrypted", data: "a" }] },
      tool: { eager_input_streaming: true },
    },
    "LangChain's content blocks": { user: { id: "a" }, part: { id: "a", index: 0, annotations: [] } },
    "Gemini's signature": { call: { extra_content: { google: { thought_signature: "a" } } } },
  }),
)("%s", async (_, fields) => {
  expect(await promptWith(fields)).toBe(await promptWith({}));
});

test("the AI SDK's openai.chat(), with its provider options", async () => {
  const openai = {
    store: true,
    textVerbosity: "low",
    reasoningEffort: "minimal",
    serviceTier: "priority",
    promptCacheKey: "a",
    promptCacheRetention: "24h",
    safetyIdentifier: "a",
    metadata: { a: "b" },
  };
  const { text } = await generateText({
    model: createOpenAI({ apiKey: "none", fetch: engine.fetch }).chat("gpt-5"),
    system: "Be brief.",
    prompt: "Hi",
    providerOptions: { openai },
    maxRetries: 0,
  });
  expect(text).toBe("Hello");
  expect(await lastPrompt()).toBe(
    'null[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]',
  );
});
