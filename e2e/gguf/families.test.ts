/** Each family against transformers, after llama.cpp's own converter. families.large.test.ts runs all on the GPU. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { FAMILIES } from "../../models/index.ts";
import { ARCHITECTURES } from "../../src/checkpoint/gguf/architectures/index.ts";
import { readHeader } from "../../src/checkpoint/gguf/header.ts";
import { openFolderSource } from "../../src/sources/folder-source.ts";
import { relativeError } from "../accuracy/distances.ts";
import { DECODERS, GGUF_FOLDER, GGUF_NAMES, POOLERS, pathOf, referenceOf } from "./testing/fixtures.ts";
import { expectLogitsOf, MAX_CPU_ERROR, pooledOutput, taskOf } from "./testing/on-cpu.ts";
import { expectLogitsOnGpu } from "./testing/on-gpu.ts";

test.for(DECODERS)("%s gives transformers' logits on the CPU", (name) => expectLogitsOf(name, pathOf(name)));

test.for(POOLERS)("%s gives transformers' output on the CPU", async (name) => {
  const task = await taskOf(pathOf(name));
  const embeds = !/classifier|reranker/.test(name);
  const scores = name.includes("reranker") ? ["rerank", "classify"] : ["classify"];
  expect(task.capabilities).toEqual(embeds ? ["embeddings"] : scores);
  for (const { ids, output } of referenceOf(name).cases) {
    const actual = await pooledOutput(task, ids);
    const length = embeds ? Math.hypot(...actual) : 1;
    const scaled = actual.map((value) => value / length);
    expect(scaled).toHaveLength(output.length);
    expect(relativeError(scaled, output)).toBeLessThanOrEqual(MAX_CPU_ERROR);
  }
});

test("the splits of llama-gguf-split give the same logits", () =>
  expectLogitsOf("qwen3", join(GGUF_FOLDER, "split")));

// Its safetensors twin runs in other tests, so most of its pipelines are compiled already.
test("Qwen3.5 gives transformers' logits on the GPU", () => expectLogitsOnGpu("qwen35"));

test("every architecture has a fixture, and every family that llama.cpp converts is reached", async () => {
  const architectureOf = async (name) =>
    (await readHeader(await openFolderSource(pathOf(name)), `${name}.gguf`)).metadata["general.architecture"];
  expect(new Set(await Promise.all(GGUF_NAMES.map(architectureOf)))).toEqual(new Set(ARCHITECTURES.keys()));

  const tasks = await Promise.all(GGUF_NAMES.map((name) => taskOf(pathOf(name))));
  const reached = tasks.map(({ architecture }) => architecture);
  const wrappers = ["gemma3", "gemma4", "mistral3", "qwen3_5", "qwen3_5_moe", "qwen3_vl", "qwen3_vl_moe"];
  const convertedAsAnother = ["idefics3", "smolvlm", "mistral", "roberta", "xlm-roberta"];
  const notConverted = ["whisper"];
  expect(new Set([...reached, ...wrappers, ...convertedAsAnother, "mpnet", ...notConverted])).toEqual(
    new Set(FAMILIES.keys()),
  );
});
