/** The command against a cache that real downloads from a stand-in Hub have filled. */
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { commitOf, startHub } from "../../e2e/support/stand-in-hub.ts";
import { listCachedModels } from "../engine/node.ts";
import { failure } from "../engine/testing/scripted-engine.ts";
import { namesOf } from "../sources/cache/format.ts";
import { modelFiles } from "../sources/cache/testing/hosts.ts";
import { newCache } from "../sources/cache/testing/temporary-cache.ts";
import { PUBLIC_HUB } from "../sources/location.ts";
import { folderWith } from "../sources/testing/files.ts";
import { runCache } from "./cache.ts";

const COMMIT = commitOf("a/b");
let cache;

beforeEach(() => {
  cache = newCache();
  vi.stubEnv("SHADERLM_CACHE", cache.root);
  return () => vi.unstubAllEnvs();
});

async function run(...args) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  try {
    await runCache(args);
    return log.mock.calls.join("\n").split("\n");
  } finally {
    log.mockRestore();
  }
}

/** Caches a/b at two revisions, which share 2 MB of weights, and a/c. Returns the hub's URL. */
async function fill() {
  const [large, small] = [2e6, 3e5].map((bytes) => folderWith(modelFiles({ a: bytes })));
  const hub = await startHub({ "a/b": large, "a/c": small });
  for (const [id, revision] of [["a/b"], ["a/b", COMMIT], ["a/c"]])
    await cache.load(id, { hubUrl: hub.url, revision });
  await hub.close();
  return new URL(hub.url).href;
}

/** Leaves what a download leaves that was cut before its first piece. */
async function start(identity) {
  const { folder, started } = await namesOf(identity);
  mkdirSync(join(cache.root, "v1", folder), { recursive: true });
  writeFileSync(join(cache.root, "v1", folder, started), JSON.stringify(identity));
}
const onPublicHub = (id, more) => start({ id, hubUrl: PUBLIC_HUB, revision: "main", ...more });
const contents = () => cache.files().map((path) => [path, statSync(path).size]);

test("an empty cache says so, in the folder that the engine uses", async () => {
  expect(await run()).toEqual([`No model is cached in ${cache.root}.`]);
  vi.stubEnv("SHADERLM_CACHE", "");
  vi.stubEnv("XDG_CACHE_HOME", cache.root);
  cache.root = join(cache.root, "shaderlm");
  await onPublicHub("a/b");
  expect(await listCachedModels({ unfinished: true })).toHaveLength(1);
  expect((await run("ls")).at(-1)).toBe(`     1 kB  in all, in ${cache.root}`);
});

test("the list has sizes, what tells models apart, and a total that counts shared files once", async () => {
  const hub = await fill();
  await onPublicHub("z/cut", { tag: "Q4_K_M" });
  expect((await run("list")).toSorted()).toEqual(
    [
      `   2.0 MB  a/b (from ${hub})`,
      `   2.0 MB  a/b (revision ${COMMIT}, from ${hub})`,
      `   301 kB  a/c (from ${hub})`,
      "     0 kB  z/cut:Q4_K_M (unfinished)",
      `   2.3 MB  in all, in ${cache.root}`,
    ].toSorted(),
  );
});

test("a deletion says what went and what that freed", async () => {
  const hub = await fill();
  expect(await run("delete", "a/b", "--revision", COMMIT, "--hub-url", hub)).toEqual([
    `Deleted a/b (revision ${COMMIT}, from ${hub})`,
    "Freed 1 kB.",
  ]);
  expect(await run("rm", "a/b", " a/c\r", "a/b")).toEqual([
    `Deleted a/b (from ${hub})`,
    `Deleted a/c (from ${hub})`,
    "Freed 2.3 MB.",
  ]);
  expect(cache.files()).toEqual([]);
});

test("a pasted address deletes its model, and only the revision or the GGUF file that it names", async () => {
  const hub = await fill();
  const deleted = async (name) => (await run("delete", name)).slice(0, -1);
  expect(await deleted(`${hub}a/b/tree/${COMMIT}`)).toEqual([
    `Deleted a/b (revision ${COMMIT}, from ${hub})`,
  ]);
  expect(await deleted("https://huggingface.co/a/c")).toEqual([`Deleted a/c (from ${hub})`]);
  for (const tag of ["Q4_K_M", "Q8_0"]) await onPublicHub("g/g", { tag });
  expect(await deleted("https://huggingface.co/g/g/blob/main/g-Q8_0.gguf")).toEqual([
    "Deleted g/g:Q8_0 (unfinished)",
  ]);
  expect(await deleted("g/g:Q4_K_M")).toEqual(["Deleted g/g:Q4_K_M (unfinished)"]);
  // The id of a subfolder says "main" at every revision.
  const id = `${PUBLIC_HUB}s/s/tree/main/sub/`;
  await onPublicHub(id, { revision: "v2" });
  expect(await deleted(id)).toEqual([`Deleted ${id} (revision v2, unfinished)`]);
  expect(await cache.list()).toMatchObject([{ id: "a/b", revision: "main" }]);
});

test("a mistake deletes nothing, not even the models that were named rightly", async () => {
  await fill();
  const before = contents();
  for (const args of [
    ["a/b", "a/typo"],
    ["a/b", "a/c", "--revision", COMMIT],
    ["a/b", "--revision", ""],
    ["a/b", "--hub-url", PUBLIC_HUB],
    ["a/b:Q4_K_M"],
    ["all"],
  ]) {
    const error = await run("delete", ...args).catch((error) => error);
    // Without the code of a usage error, the command exits with 1.
    expect([error.message, error.code]).toEqual([expect.stringContaining("is not cached"), undefined]);
  }
  for (const args of [
    ["delete"],
    ["delete", "a/b", ""],
    ["delete", "a/b", "*"],
    ["delete", "a/b", "--all"],
    ["delete", "--all", "--revision", "main"],
    ["--all"],
    ["list", "a/b"],
    ["clear"],
  ])
    await expect(run(...args)).rejects.toEqual(failure("invalid-option"));
  expect(contents()).toEqual(before);
});

test("--all deletes every model, also one that lost its record, and no other file", async () => {
  await fill();
  const record = cache
    .files()
    .find((path) => path.endsWith(".json") && readFileSync(path, "utf8").includes("a/c"));
  writeFileSync(record, "damaged");
  writeFileSync(join(cache.root, "v1", "notes.txt"), "mine");
  expect((await run("delete", "--all")).at(-1)).toBe("Freed 2.3 MB.");
  expect(readdirSync(join(cache.root, "v1"))).toEqual(["notes.txt"]);
});

test("an id cannot drive the terminal", async () => {
  await onPublicHub("a/b");
  writeFileSync(
    cache.files()[0],
    `{"id":"a/\x1b[2Jb\u009b\nc","hubUrl":"${PUBLIC_HUB}","revision":"\x07v\r"}`,
  );
  expect((await run())[0]).toBe("     0 kB  a/[2Jb c (revision v, unfinished)");
});
