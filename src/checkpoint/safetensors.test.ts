import { closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startHub } from "../../e2e/support/stand-in-hub.ts";
import { openFolderSource } from "../sources/folder-source.ts";
import { entry, failure, folderWith, pattern, safetensors } from "../sources/testing/files.ts";
import { openUrlSource } from "../sources/url-source.ts";
import { openModelFiles } from "./model-files.ts";
import { readCheckpoint } from "./safetensors.ts";

const read = async (files) => readCheckpoint(await openFolderSource(folderWith(files)));
const single = (header, dataBytes) => ({ "model.safetensors": safetensors(header, dataBytes) });
const index = (weight_map) => ({ "model.safetensors.index.json": JSON.stringify({ weight_map }) });
const shard = (...names) =>
  safetensors(
    Object.fromEntries(names.map((name, at) => [name, entry("F32", [1], at * 4, at * 4 + 4)])),
    names.length * 4,
  );

test("places tensors from the start of the file, whatever their dtype and order", async () => {
  const header = {
    __metadata__: { format: "pt" },
    weight: entry("BF16", [2, 3], 8, 20),
    position_ids: entry("I64", [], 0, 8),
    empty: entry("F32", [0, 4], 8, 8),
    mask: entry("BOOL", [3], 20, 23),
    packed: entry("F4", [4], 23, 25),
    codes: entry("U32", [1], 27, 31),
    byte: entry("F8_E4M3", [2], 31, 33),
    future: entry("TERNARY", [9], 25, 27),
  };
  const dataStart = 8 + JSON.stringify(header).length;
  const checkpoint = await read(single(header, 33));
  expect([...checkpoint.keys()]).toEqual(Object.keys(header).slice(1));
  expect(checkpoint.get("weight")).toEqual({
    file: "model.safetensors",
    dtype: "BF16",
    shape: [2, 3],
    start: dataStart + 8,
    end: dataStart + 20,
  });
});

test("reads a header longer than the first read", async () => {
  const names = Array.from({ length: 4000 }, (_, expert) => `model.experts.${expert}.weight`);
  const file = shard(...names);
  const checkpoint = await read({ "model.safetensors": file });
  expect(checkpoint.size).toBe(4000);
  expect(checkpoint.get(names[3999]).end).toBe(file.length);
});

test("joins shards, and the index decides between two of one name", async () => {
  const shards = Array.from({ length: 11 }, (_, at) => [`t${at}`, `part ${at}.safetensors`]);
  const checkpoint = await read({
    ...index({ ...Object.fromEntries(shards), twice: "part 4.safetensors" }),
    ...Object.fromEntries(shards.map(([name, file]) => [file, shard(name, "twice")])),
  });
  const places = [...checkpoint].map(([name, { file }]) => [name, file]);
  expect(places.sort()).toEqual([...shards, ["twice", "part 4.safetensors"]].sort());
});

test("an index that names other shards than the folder's gives way to the listing", async () => {
  const shards = {
    "model-00001-of-00002.safetensors": shard("a"),
    "model-00002-of-00002.safetensors": shard("b"),
  };
  const folder = folderWith({
    "config.json": "{}",
    ...index({ a: "model-00001-of-00005.safetensors" }),
    ...shards,
  });
  const hub = await startHub({ "a/b": folder });
  onTestFinished(hub.close);
  for (const source of [await openFolderSource(folder), await openUrlSource("a/b", { hubUrl: hub.url })]) {
    expect([...(await readCheckpoint(source)).values()].map(({ file }) => file)).toEqual(Object.keys(shards));
  }
});

test("a single file wins over a stale index", async () => {
  const checkpoint = await read({ "model.safetensors": shard("a"), ...index({ a: "gone.safetensors" }) });
  expect(checkpoint.get("a").file).toBe("model.safetensors");
});

// The file is sparse, which on Windows would take 4 GiB of disk.
test.skipIf(process.platform === "win32")("reads past 4 GiB, from disk and from the Hub", async () => {
  const far = 2 ** 32 + 16;
  const head = safetensors({ near: entry("F32", [far / 4], 0, far), far: entry("U8", [8], far, far + 8) }, 0);
  const folder = folderWith({ "config.json": "{}", "model.safetensors": head });
  const file = openSync(join(folder, "model.safetensors"), "r+");
  writeSync(file, pattern(8), 0, 8, head.length + far);
  closeSync(file);
  const hub = await startHub({ "a/b": folder }, { blankHashes: true });
  onTestFinished(hub.close);

  for (const source of [await openFolderSource(folder), await openUrlSource("a/b", { hubUrl: hub.url })]) {
    const { file, start, end } = (await readCheckpoint(source)).get("far");
    expect([...(await source.readRange(file, start, end))]).toEqual([...pattern(8)]);
  }
});

const pair = { a: entry("F32", [2], 0, 8), b: entry("F32", [2], 8, 16) };
test.each([
  ["only 3 bytes", { "model.safetensors": "abc" }],
  ["ends inside its header", { "model.safetensors": shard("a").subarray(0, 20) }],
  ["but b ends at byte", single(pair, 15)],
  ["is cut short", single({ a: entry("F32", [1e6], 0, 4e6) }, 100)],
  ["overlap: a and b", single({ ...pair, b: entry("F32", [2], 4, 12) }, 16)],
  ["gives a 8 bytes, but F16 [2, 3] takes 12", single({ a: entry("F16", [2, 3], 0, 8) }, 8)],
  ["gives a no dtype", single({ a: { shape: [1], data_offsets: [0, 4] } }, 4)],
  ["invalid dimension (-1)", single({ a: entry("F32", [-1], 0, 4) }, 4)],
  ["invalid dimension (8589934592)", single({ a: entry("F32", [2 ** 33, 0], 0, 0) }, 0)],
  ["at most 8 dimensions", single({ a: entry("F32", Array(9).fill(1), 0, 4) }, 4)],
  [
    "over 200000 tensors",
    index(Object.fromEntries(Array.from({ length: 200_001 }, (_, at) => [at, "1.safetensors"]))),
  ],
  [
    "names the shard model-00002-of-00002",
    {
      ...index({ a: "model-00001-of-00002.safetensors", b: "model-00002-of-00002.safetensors" }),
      "model-00001-of-00002.safetensors": shard("a"),
    },
  ],
  ["invalid data_offsets", single({ a: entry("F32", [1], 4, 0) }, 4)],
  ["malformed header", single({ a: null }, 0)],
  ["malformed header", single("[]", 0)],
  ["not valid JSON", single("{oops", 0)],
  ["is no safetensors file", { "model.safetensors": "GGUF\x03\0\0\0 and so on" }],
  ["Git LFS pointer", { "model.safetensors": "version https://git-lfs.github.com/spec/v1\n" }],
  ["HTML page", { "model.safetensors": "<!doctype html><title>Sign in</title>" }],
  ["has no weight_map", index(undefined)],
  ["names the shard 1.safetensors, which is not there", index({ a: "1.safetensors" })],
  [
    "puts b in 1.safetensors, which lacks it",
    { ...index({ b: "1.safetensors" }), "1.safetensors": shard("a") },
  ],
  ["inside the folder", index({ a: "../1.safetensors" })],
  ["inside the folder", index({ a: "/1.safetensors" })],
  ["inside the folder", index({ a: "pytorch_model.bin" })],
  ["inside the folder", index({ a: 1 })],
])("refuses a bad file: %s", async (message, files) => {
  await expect(read(files)).rejects.toMatchObject(failure("invalid-file", message));
});

test("a folder with other kinds of weights is refused", async () => {
  await expect(read({ "model.gguf": "" })).rejects.toMatchObject(
    failure("model-not-found", "Only safetensors"),
  );
});

test.each([
  ["ONNX weights (onnx)", { "config.json": "{}", "onnx/model.onnx": "" }],
  ["PyTorch pickle weights (pytorch_model.bin)", { "config.json": "{}", "pytorch_model.bin": "" }],
])("a repository of %s is told by its listing", async (message, files) => {
  const hub = await startHub({
    "a/b": folderWith(files),
    "a/both": folderWith({ ...files, ...single({}, 0) }),
  });
  onTestFinished(hub.close);
  const check = async (id) => openModelFiles(await openUrlSource(id, { hubUrl: hub.url }));
  await expect(check("a/b")).rejects.toMatchObject(failure("model-not-found", `a/b holds ${message}`));
  await expect(check("a/both")).resolves.toMatchObject({ source: { name: "a/both" } });
});
