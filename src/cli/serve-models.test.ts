/** Which options each of several models gets, and how their loads end. Headers are really read, but no model is loaded. */
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { createNodeEngine } from "../engine/node-platform.ts";
import { failure } from "../engine/testing/scripted-engine.ts";
import { ShaderLMError } from "../error.ts";
import { folderWith } from "../sources/testing/files.ts";
import { runServe } from "./serve.ts";
import { planModels } from "./serve-models.ts";
import { serve } from "./testing/serve.ts";

vi.mock("../engine/node-platform.ts", async (original) => ({
  ...(await original()),
  createNodeEngine: vi.fn(),
}));

const CHAT = "./e2e/images/fixtures/idefics3";
const EMBEDDER = "./e2e/embeddings/fixtures/bert";
const JUDGE = "./e2e/scores/fixtures/judge";
const WHISPER = "./e2e/speech/fixtures/multilingual";

const stub = () => ({ info: { capabilities: [] }, dispose: vi.fn() });
const loads = () => createNodeEngine.mock.calls.map(([, options]) => options);
const valuesOf = (key) => loads().map((options) => options[key]);
const failing = (...args) => runServe([...args, "--port", "0"]);

beforeEach(() => {
  createNodeEngine.mockReset().mockImplementation(async () => stub());
});

test("an option with no name goes to the models that it suits, up to their limit", {
  tags: "large",
}, async () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const flags = ["--context-length", "1000000", "--quantization", "q8", "--vision", "--no-cache"];
  await serve(EMBEDDER, `chat=${CHAT}`, JUDGE, WHISPER, ...flags);
  expect(valuesOf("contextLength")).toEqual([undefined, 512, undefined, undefined]);
  expect(valuesOf("quantization")).toEqual([undefined, "q8", undefined, undefined]);
  expect(valuesOf("vision")).toEqual([false, true, false, false]);
  expect(valuesOf("cache")).toEqual([false, false, false, false]);
  expect(write.mock.calls).toEqual([["chat: The context is 512 tokens, which is this model's limit.\n"]]);
});

test("an option with a name goes to that model alone, and wins", { tags: "large" }, async () => {
  const adapter = "./e2e/speech/fixtures/adapter";
  await serve(
    ...[`a=${CHAT}`, `b=${CHAT}`, EMBEDDER, `tuned=${WHISPER}`, "--adapter", `tuned=${adapter}`],
    ...["--context-length", "b=64", "--context-length", "128", "--context-length", `${EMBEDDER}=16`],
  );
  expect(valuesOf("contextLength")).toEqual([128, 64, 16, undefined]);
  expect(valuesOf("adapter")).toEqual([undefined, undefined, undefined, adapter]);
});

test("a template goes to the model that it names, even if that model's own cannot be read", async () => {
  const template = "{{ messages }}";
  const folder = folderWith({ "own.jinja": template });
  const broken = join(folder, "model");
  cpSync(CHAT, broken, { recursive: true });
  writeFileSync(join(broken, "chat_template.jinja"), Uint8Array.of(0xff));
  await serve(EMBEDDER, `b=${broken}`, "--chat-template", `b=${join(folder, "own.jinja")}`);
  expect(valuesOf("chatTemplate")).toEqual([undefined, template]);
});

test("one model gets every option as it is, and the last of a repeated one", async () => {
  await serve(EMBEDDER, "--context-length", "8", "--context-length", "9999", "--revision", "a=b", "--vision");
  expect(loads()).toMatchObject([{ contextLength: 9999, revision: "a=b", vision: true }]);
});

test("two names for one model share a load", async () => {
  const { base } = await serve(`a=${CHAT}`, `b=${CHAT}/`);
  expect(loads()).toHaveLength(1);
  expect((await (await fetch(`${base}/models`)).json()).data.map(({ id }) => id)).toEqual(["a", "b"]);
});

test("a name is told from a path, a URL and a tag", () => {
  const root = folderWith({});
  for (const name of ["lr=0.1", "llama3.2"]) mkdirSync(join(root, name));
  const start = process.cwd();
  process.chdir(root);
  onTestFinished(() => process.chdir(start));
  const cases = [
    ["owner/name:Q4_K_M", "owner/name:Q4_K_M", "owner/name:Q4_K_M"],
    ["small=owner/name:Q4_K_M", "small", "owner/name:Q4_K_M"],
    ["llama3.2:1b=owner/name", "llama3.2:1b", "owner/name"],
    ["https://host.example/m/?key=secret", "https://host.example/m/", "https://host.example/m/?key=secret"],
    ["web=https://host.example/m/?a=b", "web", "https://host.example/m/?a=b"],
    ...["lr=0.1", "lr=0.1:Q8_0", "./a=b", "C:\\a=b"].map((path) => [path, path, path]),
  ];
  const { models } = planModels(
    cases.map(([argument]) => argument),
    {},
  );
  expect(models.map(({ name, location }) => [name, location])).toEqual(cases.map(([, ...rest]) => rest));
});

test.for([
  [[], "Name a model"],
  [[CHAT, EMBEDDER, CHAT], "is named twice"],
  [[`a=${CHAT}`, `a=${EMBEDDER}`], '"a" is named twice'],
  [[CHAT, EMBEDDER, "--adapter", "./lora"], "say which one --adapter is for"],
  [[CHAT, EMBEDDER, "--chat-template", "own.jinja"], "say which one --chat-template is for"],
  [[`a=${CHAT}`, `b=${EMBEDDER}`, "--revision", "c=v2"], "say which one --revision is for.*one of a, b"],
  [[`a=${CHAT}`, EMBEDDER, "--context-length", "c=64"], 'not "c=64"'],
  [
    [WHISPER, EMBEDDER, "--quantization", "q8"],
    "--quantization is for the language models, and there is none",
  ],
  [[EMBEDDER, `a=${CHAT}`, "--quantization", "c=q8"], '--quantization takes .* not "c=q8"'],
  [[WHISPER, EMBEDDER, "--vision"], "none of the models takes images"],
  [[CHAT, `e=${EMBEDDER}`, "--context-length", "e=9999"], "^e did not load.*limit"],
])("mistake %# loads nothing", async ([args, message]) => {
  await expect(failing(...args)).rejects.toEqual(failure("invalid-option", message));
  expect(loads()).toEqual([]);
});

test("a misspelt last model is named before the first one loads", async () => {
  await expect(failing(CHAT, "./nothing")).rejects.toEqual(
    failure("model-not-found", "^./nothing did not load"),
  );
  expect(loads()).toEqual([]);
});

test("a third load that fails is named, the first two are disposed of, and the fourth does not start", async () => {
  const engines = [stub(), stub()];
  for (const engine of engines) createNodeEngine.mockResolvedValueOnce(engine);
  createNodeEngine.mockRejectedValueOnce(new ShaderLMError("out-of-memory", "It is too large."));
  await expect(failing(CHAT, EMBEDDER, `third=${JUDGE}`, WHISPER)).rejects.toEqual(
    failure("out-of-memory", "^third did not load. It is too large.$"),
  );
  expect(engines.map(({ dispose }) => dispose.mock.calls.length)).toEqual([1, 1]);
  expect(loads()).toHaveLength(3);
});
