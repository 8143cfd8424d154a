import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { commitOf } from "../../../e2e/support/stand-in-hub.ts";
import { folderWith } from "../testing/files.ts";
import { deleteModel } from "./catalog.ts";
import { cached, faultyHub, fresh, modelFiles, modelFolder } from "./testing/hosts.ts";
import { newCache } from "./testing/temporary-cache.ts";

test("whichever write fails, the load goes on, warns once and leaves nothing", async () => {
  const hub = await faultyHub();
  for (let failing = 1; failing <= 12; failing++) {
    const cache = newCache();
    let writes = 0;
    // A load does without the mark of a checked file.
    cache.beforeWrite = (name) =>
      !name.includes(".checked") && ++writes === failing && Promise.reject(new Error("ENOSPC"));
    expect(await cache.loadFrom(hub)).toEqual(fresh(hub, "cache-unavailable"));
    expect(cache.files()).toEqual([]);
  }
});

test("a folder that cannot be made means an uncached load", async () => {
  const [hub, cache] = [await faultyHub(), newCache(join(folderWith({ file: "" }), "file"))];
  expect(await cache.loadFrom(hub)).toEqual(fresh(hub, "cache-unavailable"));
  expect(await cache.list()).toEqual([]);
});

test("a model that is deleted while it loads does not count as cached", async () => {
  const [hub, cache] = [await faultyHub(), newCache()];
  cache.beforeWrite = (name) => name.includes(".200") && deleteModel(cache.open, "a/b");
  expect(await cache.loadFrom(hub)).toEqual(fresh(hub, "cache-unavailable"));
  expect(await cache.list()).toEqual([]);
});

test("deleting takes every revision of one model, and nothing of another or of a newer format", async () => {
  const [hub, cache] = [await faultyHub(), newCache(folderWith({ "v2/newer": "" }))];
  await cache.loadFrom(hub);
  await cache.loadFrom(hub, { revision: commitOf("a/b") });
  const other = `${hub.url}/a/b/resolve/main/`;
  await cache.load(other);
  await deleteModel(cache.open, "never/cached");
  expect(await cache.list()).toHaveLength(3);
  await deleteModel(cache.open, "https://huggingface.co/a/b/blob/main/config.json");
  expect(await cache.list()).toMatchObject([{ id: other }]);
  await deleteModel(cache.open, other);
  expect(cache.files()).toEqual([join(cache.root, "v2", "newer")]);
});

test("deleting one revision, or one hub's copy, keeps the other and the files that they share", async () => {
  const [hub, mirror, cache] = [await faultyHub(), await faultyHub(), newCache()];
  const second = await modelFolder(modelFiles(undefined, 2));
  const pinned = { revision: commitOf("a/b") };
  await cache.loadFrom(hub, pinned);
  const filesOfPinned = cache.files();
  hub.push("a/b", second.folder);
  await cache.loadFrom(hub);
  await cache.loadFrom(mirror);

  await deleteModel(cache.open, "a/b", { revision: "absent" });
  expect(await cache.list()).toHaveLength(3);
  await deleteModel(cache.open, "a/b", { revision: "main", hubUrl: mirror.url });
  expect(await cache.list()).toMatchObject([{ hubUrl: `${hub.url}/` }, { hubUrl: `${hub.url}/` }]);
  await deleteModel(cache.open, "a/b", { revision: "main" });
  expect(cache.files()).toEqual(filesOfPinned);
  expect(await cache.loadFrom(hub, pinned)).toEqual(cached(hub));
  await deleteModel(cache.open, "a/b", pinned);
  expect(cache.files()).toEqual([]);
});

// The sample stands for what users have stored. It is never written anew.
test("a cache of version 1 opens", async () => {
  const cache = newCache();
  cpSync(join(import.meta.dirname, "testing", "sample"), cache.root, { recursive: true });
  const [model] = await cache.list();
  expect(model).toEqual({
    id: "a/b",
    revision: "main",
    hubUrl: "http://hub.invalid/",
    bytes: 262,
    complete: true,
  });
  vi.stubGlobal("fetch", () => Promise.reject(new TypeError("offline")));
  onTestFinished(vi.unstubAllGlobals);
  const expected = await modelFolder(modelFiles({ a: 40, b: 60 }));
  expect(await cache.load(model.id, model)).toEqual(cached(expected, "offline"));
});
