/** Each architecture against transformers on a tiny seeded checkpoint. The files of the tiers run some on the GPU. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { createEngine, ShaderLMError } from "shaderlm";
import { describe, expect, onTestFinished, test } from "vitest";
import { changedCopy } from "../support/copies.ts";
import { startHub } from "../support/stand-in-hub.ts";
import { relativeError } from "./distances.ts";
import { FIXTURE_NAMES, NOT_TEXT, readFixture } from "./fixtures.ts";
import { inflateTensors } from "./safetensors.ts";
import { loadOnCpu } from "./testing/on-cpu.ts";
import { MAX_RELATIVE_ERROR, SAMPLE } from "./testing/tiny-models.ts";

const MIB = 2 ** 20;

/** float64 beside transformers' float32. */
const MAX_CPU_ERROR = 1e-4;

test.for(FIXTURE_NAMES)("the graph of %s gives transformers' logits on the CPU", async (name) => {
  const { ids, expected } = readFixture(name);
  const model = await loadOnCpu(name);
  const whole = model.logits(ids);
  // With LongRoPE, a short text is not the start of a long one.
  const longAfter = model.operations.find(({ rope }) => rope?.long)?.rope.long.after ?? 0;
  const short = longAfter ? model.logits(ids.slice(0, longAfter)) : [];
  for (const { position, logits } of expected) {
    const error = relativeError(short[position] ?? whole[position], logits);
    expect(error, `position ${position}`).toBeLessThanOrEqual(MAX_CPU_ERROR);
  }
});

test("the sample that runs on the GPU has every kind of operation but LayerNorm", async () => {
  const kindsOf = async (names) => {
    const models = await Promise.all(names.map(loadOnCpu));
    return new Set(models.flatMap(({ operations }) => operations.map(({ kind }) => kind)));
  };
  expect((await kindsOf(SAMPLE)).add("layerNorm")).toEqual(await kindsOf(FIXTURE_NAMES));
});

describe("createEngine", () => {
  const copyOf = (name, changes) =>
    changedCopy(readFixture(name).folder, { "config.json": (old) => ({ ...old, ...changes }) });

  test.for(["mistral3", "qwen3_5"])("fetches only the text model of %s, and runs it", async (name) => {
    const folder = copyOf(name);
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
    const error = await createEngine(copyOf(name, changes)).catch((error) => error);
    expect(error).toBeInstanceOf(ShaderLMError);
    expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  });
});
