import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openFolderSource } from "./folder-source.ts";
import { failure, folderWith, pattern } from "./testing/files.ts";

test("reads files, sizes and ranges", async () => {
  const source = await openFolderSource(folderWith({ data: pattern(1000) }));
  expect(await source.readFile("data")).toEqual(new Uint8Array(pattern(1000)));
  expect(await source.sizeOf("data")).toBe(1000);
  expect(await source.readRange("data", 3, 1000)).toEqual(new Uint8Array(pattern(1000).subarray(3)));
  expect(await source.readFile("absent")).toBeUndefined();
  expect(await source.sizeOf("absent")).toBeUndefined();
});

test("a range that is not there is an error, never zeros", async () => {
  const source = await openFolderSource(folderWith({ data: pattern(10) }));
  await expect(source.readRange("data", 5, 11)).rejects.toMatchObject(
    failure("invalid-file", "before byte 11"),
  );
  await expect(source.readRange("absent", 0, 1)).rejects.toMatchObject(failure("model-not-found", "absent"));
});

test.for([10, 20])(
  "a file that is replaced by %i other bytes is no longer read by its old offsets",
  async (length) => {
    const folder = folderWith({ data: pattern(10) });
    utimesSync(join(folder, "data"), 1, 1);
    const source = await openFolderSource(folder);
    await source.readRange("data", 0, 4);
    writeFileSync(join(folder, "data"), new Uint8Array(length));
    await expect(source.readRange("data", 4, 8)).rejects.toMatchObject(
      failure("invalid-file", "has changed"),
    );
    expect(await (await openFolderSource(folder)).readRange("data", 4, 8)).toEqual(new Uint8Array(4));
  },
);

test("a path that is neither a folder nor a GGUF file is refused", async () => {
  const folder = folderWith({ file: "" });
  await expect(openFolderSource(join(folder, "absent"))).rejects.toMatchObject(
    failure("model-not-found", "no folder"),
  );
  await expect(openFolderSource(join(folder, "file"))).rejects.toMatchObject(
    failure("model-not-found", "is a file"),
  );
});

test("a GGUF file is named by its path, by its folder, or by its folder and a tag", async () => {
  const folder = folderWith({ "m-Q4_K_M.gguf": "", "Q8_0/m.gguf": "", "blobs/sha256-12ab": "GGUF" });
  const pathsOf = async (path, tag) => (await openFolderSource(join(folder, path), tag)).ggufPaths();
  expect(await pathsOf("")).toEqual(["m-Q4_K_M.gguf"]);
  expect(await pathsOf("", "q8_0")).toEqual(["Q8_0/m.gguf"]);
  expect(await pathsOf("Q8_0/m.gguf")).toEqual(["m.gguf"]);
  expect(await pathsOf("blobs/sha256-12ab")).toEqual(["sha256-12ab"]);
  await expect(pathsOf("absent.gguf")).rejects.toMatchObject(failure("model-not-found", "no file"));
});
