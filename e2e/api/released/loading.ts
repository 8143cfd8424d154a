/** The sources and options of a load, and the download cache. */
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import {
  createEngine,
  deleteCachedModel,
  type Engine,
  type EngineOptions,
  inspectModel,
  type LoadProgress,
  type LoadWarning,
  listCachedModels,
  type ModelSource,
  ShaderLMError,
} from "shaderlm";
import { failsWith, heedsSignal, matches } from "./assertions.ts";
import { chatFolder, hub, PORTABLE, scratch } from "./inputs.ts";

const FROM_HUB = { ...PORTABLE, hubUrl: hub.url, accessToken: hub.accessToken };
const progress: LoadProgress[] = [];

export function loadThroughCache(): Promise<Engine> {
  const onProgress = (step: LoadProgress) => progress.push(step);
  return createEngine(hub.id, { ...FROM_HUB, cache: true, worker: false, onProgress });
}

async function inspect(source: ModelSource, options?: EngineOptions) {
  const inspection = await inspectModel(source, { ...PORTABLE, ...options });
  if (!inspection.supported) assert.fail(inspection.reason);
  return inspection;
}

export async function useLoading(): Promise<void> {
  await test("a model may be a path, a file URL or Files", async () => {
    const files = readdirSync(chatFolder).map(
      (name) => new File([readFileSync(join(chatFolder, name))], name),
    );
    for (const source of [chatFolder, pathToFileURL(chatFolder).href, files]) {
      const sizes = { downloadBytes: 42_816, cachedBytes: 0, gpuBytes: Number };
      matches(await inspect(source), {
        architecture: "mistral",
        contextLength: 512,
        weightFormat: "f16",
        ...sizes,
      });
    }
    await failsWith("model-not-found", createEngine(scratch("nothing")));
  });

  // A load with these options would compile shaders of its own, and an inspection compiles none.
  await test("the options that set a model's size", async () => {
    const { gpuBytes } = await inspect(chatFolder, { kvQuantization: "none" });
    const smaller: EngineOptions[] = [
      { quantization: "q8" },
      { quantization: "q4" },
      { kvQuantization: "q8" },
    ];
    const sizes = new Set([gpuBytes]);
    for (const options of smaller) sizes.add((await inspect(chatFolder, options)).gpuBytes);
    assert.equal(sizes.size, 4);
    matches(await inspect(chatFolder, { contextLength: 64, maxMemoryBytes: 2 ** 30 }), { contextLength: 64 });
    await inspect(chatFolder, { quantization: "auto", kernels: "auto" });

    const tight = { ...PORTABLE, maxMemoryBytes: 1000 };
    matches(await inspectModel(chatFolder, tight), {
      supported: false,
      code: "out-of-memory",
      reason: String,
    });
    await failsWith("out-of-memory", createEngine(chatFolder, tight));
    await failsWith("invalid-option", createEngine(chatFolder, { contextLength: 0 }));
  });

  await test("hubUrl, accessToken, revision and signal", async () => {
    matches(await inspect(hub.id, FROM_HUB), { architecture: "distilbert" });
    matches(await inspect(hub.id, { ...FROM_HUB, revision: hub.chatRevision }), { architecture: "mistral" });
    await failsWith("access-denied", inspectModel(hub.id, { hubUrl: hub.url, cache: false }));
    await heedsSignal((options) => createEngine(chatFolder, options));
    await heedsSignal((options) => inspectModel(chatFolder, options));
  });

  await test("onProgress and cache", async () => {
    const { downloadBytes: totalBytes, cachedBytes } = await inspect(hub.id, FROM_HUB);
    matches(progress[0], { phase: "weights", loadedBytes: 0, totalBytes, cachedBytes: 0 });
    matches(progress.at(-1), { phase: "preparing", loadedBytes: totalBytes, totalBytes, cachedBytes: 0 });
    assert.equal(cachedBytes, totalBytes);
    matches(await inspect(hub.id, { ...FROM_HUB, cache: false }), { cachedBytes: 0 });
    assert.ok(existsSync(scratch("cache")));
  });

  await test("the cache lists models, and on request the downloads that were cut, and deletes both", async () => {
    const controller = new AbortController();
    const onProgress = ({ phase }: LoadProgress) => phase === "preparing" && controller.abort();
    const cut = { ...FROM_HUB, revision: hub.chatRevision, signal: controller.signal, onProgress };
    await assert.rejects(createEngine(hub.id, cut), { name: "AbortError" });

    const whole = { id: hub.id, revision: "main", hubUrl: `${hub.url}/`, bytes: Number, complete: true };
    const unfinished = async () =>
      (await listCachedModels({ unfinished: true })).filter(({ complete }) => !complete);
    // An abort rejects at once, while the load may still be writing.
    for (let tries = 0; tries < 100 && !(await unfinished())[0]?.bytes; tries++) await setTimeout(50);
    matches(await unfinished(), [{ ...whole, revision: hub.chatRevision, complete: false }]);
    matches(await listCachedModels(), [whole]);
    await deleteCachedModel(hub.id);
    matches(await listCachedModels(), []);
  });

  await test("onWarning hears of a cache that cannot be used", async (context) => {
    writeFileSync(scratch("a-file"), "");
    process.env.SHADERLM_CACHE = scratch("a-file");
    context.after(() => Object.assign(process.env, { SHADERLM_CACHE: scratch("cache") }));
    const controller = new AbortController();
    const warnings: LoadWarning[] = [];
    const onWarning = (warning: LoadWarning) => {
      warnings.push(warning);
      controller.abort();
    };
    await assert.rejects(createEngine(hub.id, { ...FROM_HUB, signal: controller.signal, onWarning }));
    matches(warnings[0], { code: "cache-unavailable", message: String });
  });

  await test("a program can make a ShaderLMError of its own", () => {
    const error = new ShaderLMError("disposed", "mine", { cause: 1 });
    assert.ok(error instanceof Error);
    matches(error, { name: "ShaderLMError", code: "disposed", message: "mine", cause: 1 });
  });
}
