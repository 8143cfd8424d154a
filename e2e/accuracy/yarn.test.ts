/** YaRN as Qwen's model cards add it, with `max_position_embeddings` left at the trained length. */
import { createEngine, inspectModel } from "shaderlm";
import { expect, onTestFinished, test } from "vitest";
import { openFolderSource } from "../../src/sources/folder-source.ts";
import { changedCopy } from "../support/copies.ts";
import { relativeError } from "./distances.ts";
import { readFixture } from "./fixtures.ts";
import { sourceOnCpu } from "./testing/on-cpu.ts";
import { MAX_RELATIVE_ERROR } from "./testing/tiny-models.ts";

// Its factor is 4, on 128 positions. With a factor given, transformers' logits do not depend on the key that changes.
const { folder, legacyConfig, ids, expected } = readFixture("qwen2");
const copy = () => changedCopy(folder, { "config.json": { ...legacyConfig, max_position_embeddings: 128 } });
const last = expected.at(-1);

test("the context may be the factor times the trained length, with transformers' logits", async () => {
  const source = copy();
  expect(await inspectModel(source, { contextLength: 512 })).toMatchObject({
    maxPositions: 512,
    contextLength: 512,
  });
  await expect(inspectModel(source, { contextLength: 513 })).rejects.toThrow("the model's limit is 512");

  expect(last.position).toBeGreaterThan(128);
  const model = await sourceOnCpu(await openFolderSource(source));
  expect(relativeError(model.logits(ids)[last.position], last.logits)).toBeLessThanOrEqual(1e-4);
});

test("the GPU gives those logits too", { tags: "large" }, async () => {
  const engine = await createEngine(copy(), {
    contextLength: 512,
    quantization: "none",
    kernels: "portable",
  });
  onTestFinished(() => engine.dispose());
  expect(relativeError(await engine.logits(ids), last.logits)).toBeLessThanOrEqual(MAX_RELATIVE_ERROR);
});
