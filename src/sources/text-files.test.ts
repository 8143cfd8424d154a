import { expect, test } from "vitest";
import { openFolderSource } from "./folder-source.ts";
import { failure, folderWith } from "./testing/files.ts";
import { readJson, readText } from "./text-files.ts";

test("a byte order mark and CRLF make no difference", async () => {
  const files = { "a.json": '\uFEFF{\r\n"name": "龘"\r\n}', "a.jinja": "\uFEFFone\r\ntwo\r\n" };
  const source = await openFolderSource(folderWith(files));
  expect(await readJson(source, "a.json")).toEqual({ name: "龘" });
  expect(await readText(source, "a.jinja")).toBe("one\ntwo\n");
});

test("an absent file is undefined", async () => {
  const source = await openFolderSource(folderWith({}));
  expect(await readJson(source, "a.json")).toBeUndefined();
  expect(await readText(source, "a.jinja")).toBeUndefined();
});

test.each([
  ["is not valid JSON", '{"a": 1,}'],
  ["is not valid JSON", ""],
  ["does not hold a JSON object", "[]"],
  ["does not hold a JSON object", "null"],
  ["is not UTF-8 text", Buffer.from("\uFEFF{}", "utf16le")],
  ["is an HTML page", "\n<!DOCTYPE html><html></html>"],
  ["is a Git LFS pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 11422654\n"],
])("a file that %s is refused by name", async (problem, content) => {
  const folder = folderWith({ "a.json": content });
  await expect(readJson(await openFolderSource(folder), "a.json")).rejects.toMatchObject(
    failure("invalid-file", `a.json of ${folder} ${problem}`),
  );
});

test("a file that is cut inside a long string of escaped quotes is refused", async () => {
  const source = await openFolderSource(folderWith({ "a.json": `{"a": "${'\\"'.repeat(9e5)}` }));
  await expect(readJson(source, "a.json")).rejects.toMatchObject(
    failure("invalid-file", "is not valid JSON"),
  );
});

test("Infinity and NaN, as Python writes them, are numbers, but not inside a string", async () => {
  const files = { "a.json": '{"limit": [0.0, Infinity, -Infinity], "eps": NaN, "NaN": "say \\"NaN\\""}' };
  expect(await readJson(await openFolderSource(folderWith(files)), "a.json")).toEqual({
    limit: [0, Infinity, -Infinity],
    eps: Number.NaN,
    NaN: 'say "NaN"',
  });
});
