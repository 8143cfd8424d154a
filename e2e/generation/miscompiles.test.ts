/** Loads on a GPU whose driver gets a shader wrong, or refuses it. */
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { checkBounds } from "../../kernels/testing/bounds.ts";
import { createEngine } from "../../src/engine/node.ts";
import { loadForTest } from "../../src/generation/testing/runners.ts";
import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import * as selfTest from "../../src/runtime/self-test.ts";
import { relativeError } from "../accuracy/distances.ts";
import { FIXTURE_NAMES, readFixture } from "../accuracy/fixtures.ts";

beforeEach(() => {
  const spy = vi.spyOn(selfTest, "needsSelfTest").mockReturnValue(true);
  return () => spy.mockRestore();
});

async function load(name, options) {
  const onWarning = vi.fn();
  const engine = await createEngine(readFixture(name).folder, {
    quantization: "none",
    onWarning,
    ...options,
  });
  onTestFinished(() => engine.dispose());
  return { engine, warnings: onWarning.mock.calls.flat() };
}

async function expectRightLogits(engine, name) {
  const { ids, expected } = readFixture(name);
  const { position, logits } = expected.at(-1);
  expect(relativeError(await engine.logits(ids.slice(0, position + 1)), logits)).toBeLessThan(5e-3);
}

test("a correct GPU passes, with no shader more, and then holds and answers as without the test", async () => {
  const gpu = watchGpu();
  const shaders = [];
  gpu.miscompile((code) => shaders.push(code) && code);
  const body = {
    prompt: [1, 2, 3],
    max_tokens: 8,
    seed: 1,
    temperature: 1,
    top_k: 9,
    top_p: 0.9,
    logprobs: 1,
  };
  async function observe() {
    const { engine, warnings } = await load("mistral", { kernels: "portable" });
    const { choices } = await engine.completions.create(body);
    const seen = { warnings, choices, shaders: shaders.splice(0).sort(), bytes: gpu.liveBytes() };
    await engine.dispose();
    return seen;
  }
  const tested = await observe();
  vi.mocked(selfTest.needsSelfTest).mockReturnValue(false);
  expect(tested).toEqual(await observe());
});

for (const [stride, tags] of [
  [29, []],
  [1, ["large"]],
]) {
  test(`an allocation that fails is no fault of the driver, tried in steps of ${stride}`, {
    tags,
  }, async () => {
    const gpu = watchGpu();
    await (await load("mistral", { kernels: "portable" })).engine.dispose();
    for (let skipped = gpu.calls.allocation - 1; skipped >= 0; skipped -= stride) {
      gpu.fail("allocation", skipped);
      const loading = load("mistral", { kernels: "portable" });
      await expect(loading, `allocation ${skipped}`).rejects.toMatchObject({ code: "out-of-memory" });
    }
  });
}

describe("a miscompile in a portable kernel ends the load", () => {
  const LARGE = { tags: "large" };
  for (const [kernel, right, wrong, options = {}, model = "mistral", settings = {}] of [
    ["mat-vec", "(values, (*inputs).gain[i])", "(values, values)"],
    ["matmul-float", "stagedQuad, values[1]", "stagedQuad, values[0]"],
    ["attention-decode", "tileWeight += weight;", "tileWeight = weight;"],
    ["the sampler", "gumbel(token, row) - depth", "gumbel(token, row) + depth"],
    ["flash-float", "+ part] = partSums;", "+ part][0] = partSums[0];", LARGE],
    ["store-heads", "select(1.0, -1.0, block < HALF)", "1.0", LARGE],
    ["attention-decode", "if rowKey == lastRowKey && firstHead % GROUP == 0u {", "if false {", LARGE],
    [
      "attention-decode",
      "bitcast<f32>(words[each][i]), 1.0)",
      "bitcast<f32>(words[each][0]), 1.0)",
      LARGE,
      "llama",
    ],
    ["(attention|flash)", "last - keys <= vec4u", "last - keys < vec4u", LARGE],
    ["the sampler", "before + (*run)[i] >= goal", "before >= goal", LARGE],
    ["the sampler", "1.0, edgeMass(thread", "1.0, 2.0 / edgeMass(thread", LARGE],
    ["the sampler", "return MASKED;", "", LARGE],
    ["the sampler", "logMass = max(log(whole), 0.0);", "", LARGE],
    ["q4", "input % 4u * 8u + input / 4u * 4u", "input * 4u", LARGE, "llama", { quantization: "q4" }],
    ["q8", "block / AFFINE_BLOCKS", "1u - block / AFFINE_BLOCKS", LARGE, "llama", { quantization: "q8" }],
    ["post-norm", "newStream[blockOf(run, i)] = values;", "", LARGE, "gemma3_text"],
    ["mix", "choice = routing[firstRow];", "choice = routing[0];", LARGE, "granitemoe"],
    [
      "x 16 q8",
      "vec4u(24u, 16u, 8u, 0u)",
      "vec4u(0u, 8u, 16u, 24u)",
      LARGE,
      "mistral",
      { kvQuantization: "q8" },
    ],
  ]) {
    test(`${kernel}: ${right}`, options, async () => {
      const gpu = watchGpu();
      gpu.miscompile((code) => code.replaceAll(right, wrong));
      await expect(load(model, { kernels: "portable", ...settings })).rejects.toMatchObject({
        name: "ShaderLMError",
        code: "gpu-error",
        message: expect.stringMatching(`Even the portable kernels .* miscomputed .*${kernel}`),
      });
      expect(gpu.liveBytes()).toBe(0);
    });
  }
});

describe("attention for several rows, which has kernels of its own", () => {
  async function rowsAfterPreparing(model, miscompile = (code) => code) {
    const gpu = watchGpu();
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const { decode } = await loadForTest(model);
    gpu.miscompile(miscompile);
    await decode.prepare(2);
    return [decode.maxRows, ...warn.mock.calls.flat()];
  }

  test("passes on a correct GPU", async () => {
    expect(await rowsAfterPreparing("mistral")).toEqual([2]);
  });

  test("passes where layers share a KV cache", { tags: "large" }, async () => {
    expect(await rowsAfterPreparing("gemma4_text")).toEqual([2]);
  });

  test.for([
    ["tileWeight += weight;", "tileWeight = weight;"],
    ["rowOf(token).position, DECODING)", "0u, DECODING)"],
  ])("is given up after a miscompile of %s", async ([right, wrong]) => {
    expect(await rowsAfterPreparing("mistral", (code) => code.replaceAll(right, wrong))).toEqual([
      1,
      expect.stringMatching(/miscomputed .*attention-decode/),
    ]);
  });
});

describeTiers(() => {
  test.for([
    ["miscompiles", "subgroupMax(", /miscomputed .*mat-vec/],
    ["refuses", "unknownFunction(", /unknownFunction/],
  ])("where a driver %s subgroups, the portable kernels are used", async ([, wrong, cause]) => {
    watchGpu().miscompile((code) => code.replaceAll("subgroupAdd(", wrong));
    // A refusal needs no self-test to show.
    vi.mocked(selfTest.needsSelfTest).mockReturnValue(wrong === "subgroupMax(");
    const { engine, warnings } = await load("mistral");
    expect(warnings).toEqual([{ code: "kernel-fallback", message: expect.stringMatching(cause) }]);
    expect(engine.info.kernelTier).toBe("portable");
    await expectRightLogits(engine, "mistral");
  });

  test("a shader that never compiles is tried twice, and is an error with no warning", async () => {
    const gpu = watchGpu();
    const tried = [];
    gpu.miscompile((code) => {
      if (!code.includes("fn postNormFactor")) return code;
      tried.push(code.includes("enable subgroups"));
      return `${code} broken`;
    });
    const onWarning = vi.fn();
    await expect(load("mistral", { onWarning })).rejects.toMatchObject({
      code: "gpu-error",
      message: expect.stringContaining("Even the portable kernels"),
    });
    expect([[...new Set(tried)], onWarning.mock.calls, gpu.liveBytes()]).toEqual([[true, false], [], 0]);
  });
}, ["subgroups"]);

test.for(FIXTURE_NAMES)(
  "%s passes, and neither test nor model leaves an array",
  { tags: "large" },
  async (name) => {
    const findFaults = checkBounds();
    const { engine, warnings } = await load(name, { kernels: "portable" });
    expect(warnings).toEqual([]);
    await expectRightLogits(engine, name);
    expect(await findFaults()).toEqual([]);
  },
);
