import { expect, test } from "vitest";
import { openPickedFiles } from "./picked-source.ts";
import { readJson } from "./text-files.ts";

const pick = (...paths) =>
  openPickedFiles(paths.map((path) => [path, new File([JSON.stringify({ path })], "name")]));

test("the model is where the topmost config.json is", async () => {
  const source = pick("models/m/1_Pooling/config.json", "models/m/config.json", "models/notes.txt");
  expect(await readJson(source, "config.json")).toEqual({ path: "models/m/config.json" });
  expect(await source.list()).toEqual(["1_Pooling/config.json", "config.json"]);
  expect(await source.sizeOf("notes.txt")).toBeUndefined();
});

test("a folder of several models is refused", () => {
  expect(() => pick("all/a/config.json", "all/b/config.json")).toThrow("several models");
});
