/** The option `chatTemplate`, through the built package. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine, inspectModel, listCachedModels } from "shaderlm";
import { expect, onTestFinished, test, vi } from "vitest";
import { failure, folderWith } from "../../src/sources/testing/files.ts";
import { pathOf } from "../gguf/testing/fixtures.ts";
import { changedCopy } from "../support/copies.ts";
import { startHub } from "../support/stand-in-hub.ts";

const fixture = (path) => join(import.meta.dirname, "..", path);
const FOLDER = fixture("fixtures/mistral");
const OPTIONS = { quantization: "none", kernels: "portable", contextLength: 128 };
/** It ends a turn with a token that the model's own files do not list as an end. */
const TEMPLATE = "{% for m in messages %}{{ m.content }}<|pad|>{% endfor %}a\nb";
const WITH_TOOLS = `{# <tool_call>{"name": <think> #}${TEMPLATE}`;
const messages = [{ role: "user", content: "Hi" }];

/** A copy whose only template is this file, or that has none. */
function copyWith(file, contents) {
  const folder = changedCopy(FOLDER, { "tokenizer_config.json": (old) => ({ ...old, chat_template: null }) });
  if (file) writeFileSync(join(folder, file), contents);
  return folder;
}

async function load(source, options) {
  const engine = await createEngine(source, { ...OPTIONS, ...options });
  onTestFinished(() => engine.dispose());
  return engine;
}

const capabilitiesOf = async (source, chatTemplate) =>
  (await inspectModel(source, { kernels: "portable", chatTemplate })).capabilities;

async function expectPrompt(engine, text) {
  const { usage } = await engine.chat.completions.create({ messages, max_tokens: 1 });
  expect(usage.prompt_tokens).toBe((await engine.tokenize(text)).length);
}

test("capabilities follow the template", async () => {
  const base = copyWith();
  expect(await capabilitiesOf(base)).toEqual(["completions"]);
  expect(await capabilitiesOf(base, TEMPLATE)).toEqual(["chat", "completions"]);
  for (const source of [base, pathOf("mistral")])
    expect(await capabilitiesOf(source, WITH_TOOLS)).toEqual(["chat", "completions", "tools", "reasoning"]);

  const chat_template = ["default", "tool_use"].map((name) => ({ name, template: WITH_TOOLS }));
  const named = changedCopy(FOLDER, { "tokenizer_config.json": (old) => ({ ...old, chat_template }) });
  expect(await capabilitiesOf(named, TEMPLATE)).toEqual(["chat", "completions"]);
});

test.for([
  ["chat_template.jinja", ""],
  ["chat_template.jinja", Uint8Array.of(0xff, 0xfe, 0xff)],
  ["chat_template.json", "{"],
])("a damaged %s does not matter (%#)", async ([file, contents]) => {
  expect(await capabilitiesOf(copyWith(file, contents), TEMPLATE)).toEqual(["chat", "completions"]);
});

test.for([
  ["safetensors", FOLDER],
  ["GGUF", pathOf("mistral")],
])("%s chats with it, BOM and CRLF or not, and ends a turn where it does", async ([, source]) => {
  const engine = await load(source, { chatTemplate: `\ufeff${TEMPLATE.replace("\n", "\r\n")}\r\n` });
  await expectPrompt(engine, "Hi<|pad|>a\nb");
  const [pad] = await engine.tokenize("<|pad|>");
  const reply = await engine.chat.completions.create({ messages, logit_bias: { [pad]: 100 }, max_tokens: 3 });
  expect([reply.choices[0].finish_reason, reply.usage.completion_tokens]).toEqual(["stop", 1]);
});

test("the cache keeps the model's own template, and needs no more for the option", {
  tags: "large",
}, async () => {
  vi.stubEnv("SHADERLM_CACHE", folderWith({}));
  const hub = await startHub({ "a/b": copyWith("chat_template.jinja", "own {{ messages[0].content }}") });
  const options = { hubUrl: hub.url, onWarning() {} };
  await load("a/b", { ...options, chatTemplate: TEMPLATE }).finally(hub.close);
  const cached = await listCachedModels();
  await expectPrompt(await load("a/b", options), "own Hi");
  await expectPrompt(await load("a/b", { ...options, chatTemplate: TEMPLATE }), "Hi<|pad|>a\nb");
  expect(await listCachedModels()).toEqual(cached);
});

test.for([
  ["", "is empty"],
  ["\ufeff \r\n", "is empty"],
  ["{{ a }}".padEnd(500_001), "longer than 500000"],
  ["a\n{% for m in messages %}", "line 2"],
  ["./template.jinja", "not its name or its path"],
])("a template that cannot be used is refused (%#)", async ([chatTemplate, words]) => {
  for (const open of [createEngine, inspectModel])
    await expect(open(FOLDER, { chatTemplate })).rejects.toMatchObject(failure("invalid-option", words));
});

test("a model that has no use for a template refuses one", async () => {
  for (const path of ["embeddings/fixtures/distilbert", "scores/fixtures/bert", "speech/fixtures/english"]) {
    await expect(capabilitiesOf(fixture(path), TEMPLATE)).rejects.toMatchObject(
      failure("invalid-option", "does not chat"),
    );
  }
  expect(await capabilitiesOf(fixture("scores/fixtures/qwen3"), TEMPLATE)).toContain("rerank");
});
