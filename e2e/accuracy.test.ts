/** Each architecture, in each tier, against transformers on a tiny seeded checkpoint. */
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine, ShaderLMError } from "shaderlm";
import { describe, expect, onTestFinished, test } from "vitest";
import { describeTiers, testGpu } from "../src/gpu/testing/devices.ts";
import { openFolderSource } from "../src/loader/folder-source.ts";
import { loadModel } from "../src/runtime/load.ts";
import { relativeError } from "./accuracy/distances.ts";
import { FIXTURE_NAMES, readFixture } from "./accuracy/fixtures.ts";

/** Keys and values in 16 bits alone give about 1e-3. */
const MAX_RELATIVE_ERROR = 5e-3;
const CHUNK_TOKENS = 64;

describeTiers((_, tuning) => {
  test.for(FIXTURE_NAMES)("%s gives transformers' logits", async (name) => {
    const { folder, ids, expected } = readFixture(name);
    const options = { gpu: await testGpu(), quantization: "none", ...tuning, maxChunkTokens: CHUNK_TOKENS };
    const model = await loadModel(await openFolderSource(folder), options);
    onTestFinished(() => model.dispose());

    // The late positions come first: one prefill of several chunks into an empty cache, then a decode step
    // each, far past every window. The early ones then rewind the cache and cross the edge of a chunk.
    const late = expected.filter(({ position }) => position > 2 * CHUNK_TOKENS);
    const early = expected.filter(({ position }) => position <= 2 * CHUNK_TOKENS);
    for (const { position, logits } of [...late, ...early]) {
      const actual = await model.logits(ids.slice(0, position + 1));
      expect(actual).toHaveLength(logits.length);
      expect(relativeError(actual, logits), `at position ${position}`).toBeLessThanOrEqual(
        MAX_RELATIVE_ERROR,
      );
    }
  });
});

describe("createEngine", () => {
  /** A copy of a fixture, with some keys of its config changed. */
  async function copyOf(name, changes) {
    const folder = await mkdtemp(join(tmpdir(), "shaderlm-"));
    onTestFinished(() => rm(folder, { recursive: true }));
    await cp(readFixture(name).folder, folder, { recursive: true });
    const path = join(folder, "config.json");
    await writeFile(path, JSON.stringify({ ...JSON.parse(await readFile(path, "utf8")), ...changes }));
    return folder;
  }

  test("runs the text model of a multimodal checkpoint", async () => {
    const { folder, ids, expected } = readFixture("gemma3");
    const engine = await createEngine(folder, { quantization: "none", kernels: "portable" });
    onTestFinished(() => engine.dispose());
    expect(engine.info).toMatchObject({ architecture: "gemma3", contextLength: 512 });
    expect(relativeError(await engine.logits(ids), expected.at(-1).logits)).toBeLessThanOrEqual(
      MAX_RELATIVE_ERROR,
    );
  });

  test.for([
    ["unsupported-architecture", "llama", { model_type: "mamba" }, /"mamba".*llama, .*qwen2/],
    ["unsupported-config", "llama", { hidden_act: "relu" }, /"hidden_act" is "relu"/],
    ["unsupported-config", "qwen3", { quantization_config: { bits: 4 } }, /"quantization_config"/],
    [
      "unsupported-config",
      "llama",
      { head_dim: 8, num_attention_heads: 16, num_key_value_heads: 8 },
      /head size is 8/,
    ],
    ["invalid-config", "llama", { num_hidden_layers: -1 }, /"num_hidden_layers" is -1/],
    ["missing-tensor", "llama", { tie_word_embeddings: false }, /"lm_head.weight"/],
    ["missing-tensor", "qwen3_moe", { mlp_only_layers: [] }, /"model.layers.1.mlp.gate.weight"/],
    ["invalid-tensor", "llama", { intermediate_size: 72 }, /gate_proj.weight.*\[64, 128\].*\[72, 128\]/],
    [
      "invalid-tensor",
      "granitemoe",
      { intermediate_size: 32 },
      /input_linear.*\[6, 128, 64\].*\[6, 64, 64\]/,
    ],
  ])("gives %s for %s with %j", async ([code, name, changes, message]) => {
    const error = await createEngine(await copyOf(name, changes)).catch((error) => error);
    expect(error).toBeInstanceOf(ShaderLMError);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  });
});
