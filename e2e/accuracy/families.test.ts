/** Each architecture against transformers on a tiny seeded checkpoint, in the portable tier. */
import { cp, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine, ShaderLMError } from "shaderlm";
import { describe, expect, onTestFinished, test } from "vitest";
import { startHub } from "../support/stand-in-hub.ts";
import { relativeError } from "./distances.ts";
import { FIXTURE_NAMES, NOT_TEXT, readFixture } from "./fixtures.ts";
import { inflateTensors } from "./safetensors.ts";
import { MAX_RELATIVE_ERROR, testFixtures } from "./testing/tiny-models.ts";

const MIB = 2 ** 20;

testFixtures(FIXTURE_NAMES, "portable");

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
    ["invalid-config", "llama", { num_hidden_layers: -1 }, /"num_hidden_layers".* is -1/],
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
