/** The members of an engine besides its endpoints. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Engine } from "shaderlm";
import { failsWith, heedsSignal, matches } from "./assertions.ts";

export async function useEngine(engine: Engine): Promise<void> {
  await test("info", () => {
    matches(engine.info, {
      architecture: "mistral",
      contextLength: 512,
      vocabularySize: 263,
      weightFormat: "f16",
      gpuBytes: Number,
      weightBytes: Number,
      cacheBytes: Number,
      adapter: { vendor: String, architecture: String, device: String, description: String },
      kernelTier: "portable",
    });
  });

  await test("tokenize, detokenize and logits", async () => {
    assert.deepEqual(await engine.tokenize("ab<|end|>"), [64, 65, 258]);
    assert.equal(await engine.detokenize(Uint32Array.of(64, 65, 258)), "ab<|end|>");
    const logits = await engine.logits([64]);
    assert.ok(logits instanceof Float32Array && logits.length === 263 && logits.every(Number.isFinite));
    await failsWith("invalid-request", engine.logits([263]));
  });

  await test("profile", async () => {
    const { prefill, decode } = await engine.profile();
    for (const program of [prefill, decode]) {
      matches(program, { tokens: Number, ms: Number, dispatches: Number });
      matches(program.kernels[0], {
        name: String,
        dispatches: Number,
        ms: Number,
        bytes: Number,
        flops: Number,
      });
    }
    await heedsSignal((options) => engine.profile(options));
  });
}

export async function useDisposal(engine: Engine): Promise<void> {
  await test("dispose", async () => {
    await engine.dispose();
    await failsWith("disposed", engine.logits([64]));
    const response = await engine.fetch("/v1/completions", { method: "POST", body: '{ "prompt": "a" }' });
    assert.equal(response.status, 503);
    matches(await response.json(), { error: { code: "disposed", type: "server_error" } });
  });
}
