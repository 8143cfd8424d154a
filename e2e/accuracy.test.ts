/** Each architecture against transformers on a tiny seeded checkpoint, in the portable tier and the best one. */
import { cp, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine, ShaderLMError } from "shaderlm";
import { describe, expect, onTestFinished, test } from "vitest";
import { testGpu } from "../src/gpu/testing/devices.ts";
import { openFolderSource } from "../src/loader/folder-source.ts";
import { loadModel } from "../src/runtime/load.ts";
import { relativeError } from "./accuracy/distances.ts";
import { FIXTURE_NAMES, NOT_TEXT, readFixture } from "./accuracy/fixtures.ts";
import { inflateTensors } from "./accuracy/safetensors.ts";
import { startHub } from "./support/stand-in-hub.ts";

/** Keys and values in 16 bits alone give about 1e-3. */
const MAX_RELATIVE_ERROR = 5e-3;
const CHUNK_TOKENS = 64;
const MIB = 2 ** 20;

/** The tiers between these share the kernels of one or the other, and have their kernel cases. */
const TIERS = { portable: { kernels: "portable" }, best: {} };

describe.for(Object.keys(TIERS))("in the %s tier", (tier) => {
  test.for(FIXTURE_NAMES)("%s gives transformers' logits", async (name) => {
    const { folder, ids, expected } = readFixture(name);
    const options = {
      gpu: await testGpu(),
      quantization: "none",
      ...TIERS[tier],
      maxChunkTokens: CHUNK_TOKENS,
      // A fallback to slower kernels would pass for the best tier.
      onWarning: ({ message }) => expect.fail(message),
    };
    const model = await loadModel(await openFolderSource(folder), options);
    onTestFinished(() => model.dispose());

    // The late positions come first: one prefill of several chunks into an empty cache, then a decode step
    // each, far past every window. The early ones then rewind the cache and cross the edge of a chunk.
    const late = expected.filter(({ position }) => position > 2 * CHUNK_TOKENS);
    const early = expected.filter(({ position }) => position <= 2 * CHUNK_TOKENS);
    const errors = [];
    for (const { position, logits } of [...late, ...early]) {
      const actual = await model.logits(ids.slice(0, position + 1));
      expect(actual).toHaveLength(logits.length);
      errors.push({ position, error: relativeError(actual, logits) });
    }
    expect(errors.filter(({ error }) => !(error <= MAX_RELATIVE_ERROR))).toEqual([]);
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

  test.for(["mistral3", "qwen3_5"])("fetches only the text model of %s, and runs it", async (name) => {
    const folder = await copyOf(name);
    const weights = join(folder, "model.safetensors");
    await inflateTensors(weights, NOT_TEXT, MIB);
    expect((await stat(weights)).size).toBeGreaterThan(10 * MIB);
    const hub = await startHub({ [`tiny/${name}`]: folder });
    onTestFinished(() => hub.close());

    const options = { hubUrl: hub.url, quantization: "none", kernels: "portable" };
    const engine = await createEngine(`tiny/${name}`, options);
    onTestFinished(() => engine.dispose());
    expect(engine.info).toMatchObject({ architecture: name, contextLength: 512 });
    const { ids, expected } = readFixture(name);
    expect(relativeError(await engine.logits(ids), expected.at(-1).logits)).toBeLessThanOrEqual(
      MAX_RELATIVE_ERROR,
    );

    const ranges = hub.requests
      .filter(({ origin }) => origin === "cdn")
      .map(({ range }) => range.match(/\d+/g));
    const fetchedBytes = ranges.reduce((sum, [first, last]) => sum + (last - first + 1), 0);
    expect(fetchedBytes).toBeLessThan(MIB);
  });

  test.for([
    ["unsupported-architecture", "llama", { model_type: "mamba" }, /"mamba".*llama, .*qwen2/],
    ["unsupported-config", "llama", { hidden_act: "mish" }, /"hidden_act" is "mish"/],
    [
      "unsupported-config",
      "llama",
      { head_dim: 8, num_attention_heads: 8, num_key_value_heads: 4 },
      /head size is 8/,
    ],
    ["invalid-config", "llama", { num_hidden_layers: -1 }, /"num_hidden_layers" is -1/],
    ["missing-tensor", "llama", { tie_word_embeddings: false }, /"lm_head.weight"/],
    ["missing-tensor", "qwen3_moe", { mlp_only_layers: [] }, /"model.layers.1.mlp.gate.weight"/],
    ["invalid-tensor", "llama", { intermediate_size: 72 }, /gate_proj.weight.*\[64, 64\].*\[72, 64\]/],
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
