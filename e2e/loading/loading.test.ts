/** Loading through the built package in Node, onto the real runtime. The cache's own tests need no GPU. */
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine, deleteCachedModel, inspectModel, listCachedModels } from "shaderlm";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { startHub } from "../support/stand-in-hub.ts";

const FOLDER = join(import.meta.dirname, "../fixtures", "llama");
const WEIGHT_BYTES = statSync(join(FOLDER, "model.safetensors")).size;
/** What the search for the header reads of a file. */
const HEAD = "bytes=0-131071";
const OPTIONS = { quantization: "none", kernels: "portable", contextLength: 128 };

const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
function variant(name, files, original = FOLDER) {
  cpSync(original, join(scratch, name), { recursive: true });
  for (const [path, content] of Object.entries(files)) writeFileSync(join(scratch, name, path), content);
  return join(scratch, name);
}

let fault;
const hub = await startHub(
  {
    "a/model": FOLDER,
    "a/mamba": variant("mamba", { "config.json": '{"model_type": "mamba"}' }),
    "a/gguf": variant("gguf", { "model.Q4_0.gguf": "GGUF" }, mkdtempSync(join(scratch, "empty"))),
  },
  { intercept: (request, response, origin) => fault?.(request, response, origin) },
);
const fromHub = { ...OPTIONS, hubUrl: hub.url };
const isWeights = (request, origin) => origin === "cdn" && request.headers.range !== HEAD;
const weightRequests = () => hub.requests.filter(({ origin, range }) => origin === "cdn" && range !== HEAD);

async function load(source, options) {
  const [progress, warnings] = [[], []];
  const engine = await createEngine(source, {
    onProgress: (step) => progress.push(step),
    onWarning: ({ code }) => warnings.push(code),
    ...options,
  });
  onTestFinished(() => engine.dispose());
  return { logits: await engine.logits([7]), progress, warnings, info: engine.info };
}

let expected;
beforeAll(async () => {
  const engine = await createEngine(FOLDER, OPTIONS);
  expected = await engine.logits([7]);
  await engine.dispose();
});
beforeEach(() => {
  fault = undefined;
  hub.requests.length = 0;
  vi.stubEnv("SHADERLM_CACHE", mkdtempSync(join(scratch, "cache")));
});
afterAll(async () => {
  await hub.close();
  rmSync(scratch, { recursive: true });
});

test("a model is inspected, downloaded, loaded offline and deleted", async () => {
  const before = await inspectModel("a/model", fromHub);
  expect(before).toMatchObject({
    supported: true,
    architecture: "llama",
    contextLength: 128,
    cachedBytes: 0,
  });
  expect(weightRequests()).toEqual([]);
  expect(await listCachedModels({ unfinished: true })).toEqual([]);

  const totalBytes = before.downloadBytes;
  const first = await load("a/model", fromHub);
  expect(first).toMatchObject({
    logits: expected,
    warnings: [],
    info: { weightFormat: before.weightFormat },
  });
  expect(first.progress[0]).toEqual({ phase: "weights", loadedBytes: 0, totalBytes, cachedBytes: 0 });
  expect(first.progress.at(-1)).toEqual({
    phase: "preparing",
    loadedBytes: totalBytes,
    totalBytes,
    cachedBytes: 0,
  });
  expect(await inspectModel("a/model", fromHub)).toEqual({ ...before, cachedBytes: totalBytes });

  fault = (_, response) => response.destroy();
  const [{ id, revision, hubUrl }] = await listCachedModels();
  const second = await load(id, { ...OPTIONS, revision, hubUrl });
  expect(second).toMatchObject({ logits: expected, warnings: ["offline"] });
  expect(second.progress.at(-1).cachedBytes).toBe(totalBytes);
  await deleteCachedModel(id);
  expect(await listCachedModels({ unfinished: true })).toEqual([]);
});

test("a load that is aborted in any phase, or cut at any byte, leaves the next with identical logits", async () => {
  let controller;
  const reason = new Error("enough");
  const abort = () => controller.abort(reason);
  const ended = [];
  /** Leaves the request open, after sending the file from the range's start up to `cut`. */
  const hang = (matches, cut) => (request, response, origin) => {
    if (!matches(request, origin)) return false;
    ended.push(new Promise((resolve) => response.on("close", resolve)));
    const start = Number(request.headers.range?.match(/\d+/)[0]);
    const sent = cut && readFileSync(join(FOLDER, "model.safetensors")).subarray(start, cut);
    if (sent) response.writeHead(206).write(sent, abort);
    else abort();
    return true;
  };
  const randomByte = (seed) => 131_073 + ((Math.imul(seed, 0x9e3779b1) >>> 0) % (WEIGHT_BYTES - 131_074));
  for (const { hangs, phase } of [
    { hangs: hang(({ url }) => url.includes("/api/")) },
    { hangs: hang(({ url }) => url.endsWith("tokenizer.json")) },
    { hangs: hang((_, origin) => origin === "cdn") },
    { phase: "weights" },
    ...[1, 2].map((seed) => ({ hangs: hang(isWeights, randomByte(seed)) })),
    { phase: "preparing" },
  ]) {
    controller = new AbortController();
    fault = hangs;
    const onProgress = (step) => step.phase === phase && abort();
    await expect(createEngine("a/model", { ...fromHub, signal: controller.signal, onProgress })).rejects.toBe(
      reason,
    );
    await Promise.all(ended);
    expect(await listCachedModels()).toEqual([]);
  }
  fault = undefined;
  expect(await load("a/model", fromHub)).toMatchObject({ logits: expected, warnings: [] });
  expect(await listCachedModels()).toHaveLength(1);
});

test("cache: false and picked files store nothing", async () => {
  const files = readdirSync(FOLDER).map((name) => new File([readFileSync(join(FOLDER, name))], name));
  expect((await load(files, OPTIONS)).logits).toEqual(expected);
  expect((await load("a/model", { ...fromHub, cache: false })).logits).toEqual(expected);
  expect(readdirSync(process.env.SHADERLM_CACHE)).toEqual([]);
});

test.each([
  ["a/model", { maxMemoryBytes: 100_000 }, "out-of-memory", "maxMemoryBytes"],
  ["a/mamba", {}, "unsupported-architecture", "mamba"],
  ["a/gguf", {}, "model-not-found", "GGUF weights (model.Q4_0.gguf)"],
])(
  "%s with %j is refused before any weights, as inspectModel foretells",
  async (id, options, code, cause) => {
    const verdict = await inspectModel(id, { ...fromHub, ...options });
    expect(verdict).toEqual({ supported: false, code, reason: expect.stringContaining(cause) });
    await expect(createEngine(id, { ...fromHub, ...options })).rejects.toMatchObject({
      code,
      message: verdict.reason,
    });
    expect(weightRequests()).toEqual([]);
    expect(await listCachedModels({ unfinished: true })).toEqual([]);
  },
);

test("bad arguments and unknown models are errors, not verdicts", async () => {
  await expect(inspectModel("a/unknown", fromHub)).rejects.toMatchObject({ code: "model-not-found" });
  const calls = [
    inspectModel([]),
    inspectModel(new File([], "model.safetensors")),
    createEngine("a/model", { cache: "no" }),
    listCachedModels({ all: true }),
    deleteCachedModel(undefined),
  ];
  for (const { reason } of await Promise.allSettled(calls)) expect(reason.code).toBe("invalid-option");
});

test.for([
  ["{{ messages }}", ["chat", "completions"]],
  ["{{ messages }}[TOOL_CALLS]", ["chat", "completions", "tools"]],
  ["{{ messages }}<think>", ["chat", "completions", "reasoning"]],
])("with the template %s, inspectModel gives the capabilities %j", async ([template, capabilities]) => {
  const folder = variant("templated", { "chat_template.jinja": template });
  expect(await inspectModel(folder, OPTIONS)).toMatchObject({ capabilities });
});
