/**
 * SmolVLM on real photos against transformers. A tiled photo is about 3 TFLOP, so a software GPU runs only one tile.
 * bench/image-accuracy.ts measures the same without a test runner.
 */
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createEngine } from "../../src/engine/node.ts";
import { Runner } from "../../src/generation/runner.ts";
import { testGpu } from "../../src/gpu/testing/devices.ts";
import { mean } from "../accuracy/distances.ts";
import { cachedModel } from "../support/hub-cache.ts";
import { measurePhoto, readPhotoCases, SMOLVLM } from "./photo-accuracy.ts";

const MAX_MEAN_DIVERGENCE = { none: 0.0005, auto: 0.01 };

const { info } = await (await testGpu()).requestAdapter();
const isSoftware =
  info.isFallbackAdapter || /llvmpipe|swiftshader/i.test(`${info.device} ${info.description}`);

describe.each(["none", "auto"])(`${SMOLVLM} with quantization %s`, (quantization) => {
  let engine;
  beforeAll(async () => {
    engine = await createEngine(await cachedModel(SMOLVLM), { quantization, contextLength: 2048 });
  });
  afterAll(() => engine?.dispose());

  for (const each of readPhotoCases()) {
    const name = `${each.photo} at ${each.detail} detail`;
    test.skipIf(isSoftware && each.detail === "high")(`reads ${name} as transformers does`, async () => {
      const generate = vi.spyOn(Runner.prototype, "generate");
      onTestFinished(() => generate.mockRestore());
      const { text, expectedText, divergences, leastCoverage } = await measurePhoto(engine, each);
      console.log(`${name}, ${quantization}: mean KL ${mean(divergences).toExponential(2)}; ${text}`);

      const prompts = generate.mock.calls.map(([{ prompt }]) => prompt);
      expect(prompts[0]).toEqual(each.promptIds);
      expect(prompts.at(-1)).toEqual([...each.promptIds, ...each.replyIds.slice(0, -1)]);
      if (quantization === "none") expect(text).toBe(expectedText);
      // With no token in common, the divergence would be zero.
      expect(leastCoverage).toBeGreaterThan(0.25);
      expect(mean(divergences)).toBeLessThanOrEqual(MAX_MEAN_DIVERGENCE[quantization]);
    });
  }
});
