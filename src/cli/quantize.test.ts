/** The command against a tiny checkpoint. That mlx-lm reads its output is in src/checkpoint/quantized/mlx.large.test.ts. */
import { cp, mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { relativeError } from "../../e2e/accuracy/distances.ts";
import { readFixture } from "../../e2e/accuracy/fixtures.ts";
import { changedCopy } from "../../e2e/support/copies.ts";
import { startHub } from "../../e2e/support/stand-in-hub.ts";
import { uploaded } from "../checkpoint/quantized/testing/uploaded.ts";
import { readGraph } from "../compiler/testing/models.ts";
import { createEngine } from "../engine/node.ts";
import { openTestDevice } from "../gpu/testing/devices.ts";
import { openFolderSource } from "../sources/folder-source.ts";
import { readTask } from "../tasks/choose.ts";
import { quantize, runQuantize } from "./quantize.ts";
import { openInput } from "./quantize-source.ts";

const [DENSE, EXPERTS] = ["e2e/fixtures/llama", "e2e/fixtures/granitemoe"];

let root: string;
let folder: string;
beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), "shaderlm-"));
  folder = join(root, "small");
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  return () => {
    log.mockRestore();
    vi.unstubAllEnvs();
    return rm(root, { recursive: true });
  };
});

const weightBytes = async (path) => (await stat(join(path, "model.safetensors"))).size;

test("a wait for the Hub is announced", async () => {
  const intercept = (_, response) => hub.requests.length <= 1 && response.writeHead(429).end();
  const hub = await startHub({}, { intercept });
  onTestFinished(() => hub.close());
  vi.stubEnv("HF_ENDPOINT", hub.url);
  const write = vi.spyOn(process.stderr, "write").mockImplementation(() => true);
  onTestFinished(() => write.mockRestore());
  await expect(runQuantize(["tiny/absent", folder])).rejects.toMatchObject({ code: "model-not-found" });
  expect(write.mock.calls).toEqual([[expect.stringContaining("The download is paused")]]);
});

test("with an adapter, the base's header is fetched as often as without one", async () => {
  const hub = await startHub({ "tiny/gpt2": "e2e/fixtures/gpt2" });
  onTestFinished(() => hub.close());
  const counts = [];
  for (const adapter of [undefined, "./e2e/adapters/fixtures/gpt2"]) {
    hub.requests.length = 0;
    await readTask((await openInput("tiny/gpt2", { hubUrl: hub.url, adapter })).model);
    counts.push(hub.requests.filter(({ origin }) => origin === "cdn").length);
  }
  expect(counts).toEqual([1, 1]);
});

test("a folder may be named as the other commands take it", async () => {
  const { model } = await openInput(pathToFileURL(DENSE).href, {});
  expect(await model.files.readJson("config.json")).toMatchObject({ model_type: "llama" });
});

test("a copy from the Hub is small, has its tokenizer, and runs as the source does with q4", {
  tags: "large",
}, async () => {
  const hub = await startHub({ "tiny/llama": DENSE });
  onTestFinished(() => hub.close());
  vi.stubEnv("HF_ENDPOINT", hub.url);
  await runQuantize(["tiny/llama", folder]);
  expect(await readdir(root)).toEqual(["small"]);
  expect(await readFile(join(folder, "tokenizer.json"))).toEqual(
    await readFile(join(DENSE, "tokenizer.json")),
  );
  expect(await weightBytes(folder)).toBeLessThan(0.4 * (await weightBytes(DENSE)));
  const config = JSON.parse(await readFile(join(folder, "config.json"), "utf8"));
  expect(config.quantization).toEqual({ group_size: 64, bits: 4, mode: "affine" });
  expect(config.rope_theta).toBe(config.rope_parameters.rope_theta);

  const { ids, expected } = readFixture("llama");
  const [{ position, logits: whole }] = expected.filter((each) => each.position > 0);
  const results = [];
  for (const [source, quantization] of [
    [folder, "auto"],
    [DENSE, "q4"],
  ]) {
    const engine = await createEngine(source, { quantization, kernels: "portable", contextLength: 64 });
    results.push({
      format: engine.info.weightFormat,
      logits: await engine.logits(ids.slice(0, position + 1)),
    });
    await engine.dispose();
  }
  const [copy, rounded] = results;
  expect(copy.format).toBe("q4");
  // The copy's scales are BF16, which moves a few weights to the next code.
  expect(relativeError(copy.logits, rounded.logits)).toBeLessThan(0.5 * relativeError(rounded.logits, whole));
});

test("a head that differs from a tied embedding is kept, and the copy's config unties it", async () => {
  const tied = changedCopy("e2e/fixtures/qwen3", {
    "config.json": (old) => ({ ...old, tie_word_embeddings: true }),
  });
  await quantize(await openFolderSource(tied), folder, { bits: 8 });
  expect(JSON.parse(await readFile(join(folder, "config.json"), "utf8")).tie_word_embeddings).toBe(false);
  expect((await readGraph(await openFolderSource(folder))).checkpoint.has("lm_head.weight")).toBe(true);
});

test.for([
  [4, 0.1],
  [8, 0.007],
])(
  "with %d bits, stacks of experts come back within %f, and routers as they were",
  async ([bits, tolerance]) => {
    await runQuantize([EXPERTS, folder, "--bits", `${bits}`]);
    const { device } = await openTestDevice();
    const matricesOf = async (path) => {
      const source = await openFolderSource(path);
      const { operations, checkpoint } = await readGraph(source);
      const matrices = [];
      for (const { weight } of operations.filter(({ kind }) => kind === "linear").slice(-6)) {
        matrices.push({
          ...weight,
          ...(await uploaded(device, weight, { source, checkpoint, quantization: "none" })),
        });
      }
      return matrices;
    };
    const [expected, actual] = [await matricesOf(EXPERTS), await matricesOf(folder)];
    expect(actual.filter(({ name }) => name.includes("switch_mlp"))).toHaveLength(3);
    for (const [index, { name, exact, format, rows }] of actual.entries()) {
      expect(format.name, name).toBe(exact ? "bf16" : `q${bits}`);
      expect(relativeError(rows.flat(), expected[index].rows.flat()), name).toBeLessThanOrEqual(
        exact ? 0 : tolerance,
      );
    }
  },
);

test("a copy of a language model that reranks still does", { tags: "large" }, async () => {
  const source = changedCopy(DENSE, {
    "modules.json": JSON.parse(await readFile("e2e/scores/fixtures/judge/modules.json", "utf8")),
    "1_LogitScore/config.json": { true_token_id: 7, false_token_id: 9 },
  });
  await runQuantize([source, folder]);
  const engine = await createEngine(folder, { kernels: "portable", contextLength: 64 });
  onTestFinished(() => engine.dispose());
  const logits = await engine.logits(await engine.tokenize("Who?Me"));
  const [{ relevance_score: score }] = (await engine.rerank({ query: "Who?", documents: ["Me"] })).results;
  expect(Math.log(score / (1 - score))).toBeCloseTo(logits[7] - logits[9], 2);
});

test("a model is replaced only when asked, and other files never", async () => {
  await cp(EXPERTS, folder, { recursive: true });
  await expect(runQuantize([DENSE, folder])).rejects.toThrow(/holds a model already. Pass --overwrite/);
  expect(await weightBytes(folder)).toBe(await weightBytes(EXPERTS));
  await expect(runQuantize([folder, folder, "--overwrite"])).rejects.toThrow(/holds the source/);
  await expect(runQuantize([folder, root, "--overwrite"])).rejects.toThrow(/holds the source/);
  await expect(runQuantize([DENSE, root, "--overwrite"])).rejects.toThrow(/holds other files/);
  await expect(runQuantize([DENSE, join(folder, "config.json")])).rejects.toThrow(/is a file/);

  await runQuantize([DENSE, folder, "--overwrite"]);
  expect(await readdir(folder)).not.toContain("logits.bin");
  expect(await readdir(root)).toEqual(["small"]);
  await expect(runQuantize([folder, join(root, "again")])).rejects.toThrow(/is quantised already/);
});

test("a failed read, an abort, or a file that appears meanwhile leaves all as it was", async () => {
  const source = await openFolderSource(DENSE);
  await cp(EXPERTS, folder, { recursive: true });
  const failing = { ...source };
  const fail = () => Object.assign(failing, { readRange: () => Promise.reject(new Error("reset")) });
  await expect(quantize(failing, folder, { bits: 4, overwrite: true, onProgress: fail })).rejects.toThrow(
    "reset",
  );
  const controller = new AbortController();
  const aborting = { bits: 4, signal: controller.signal, onProgress: () => controller.abort("enough") };
  await expect(quantize(source, join(root, "new"), aborting)).rejects.toBe("enough");
  expect(await readdir(root)).toEqual(["small"]);
  expect(await weightBytes(folder)).toBe(await weightBytes(EXPERTS));

  const empty = join(root, "empty");
  await mkdir(empty);
  const intrude = () => writeFile(join(empty, "notes.txt"), "mine");
  await expect(quantize(source, empty, { bits: 4, onProgress: intrude })).rejects.toThrow(
    /holds other files/,
  );
  expect(await readdir(empty)).toEqual(["notes.txt"]);
});

test.for([[[]], [[DENSE]], [[DENSE, "a", "b"]], [[DENSE, "a", "--bits", "5"]]])(
  "%j is a mistake",
  async ([args]) => {
    await expect(runQuantize(args)).rejects.toMatchObject({ code: "invalid-option" });
  },
);
