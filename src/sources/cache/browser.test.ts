/** The cache on Chromium's own storage and network, with a profile on disk and no GPU. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright";
import { build } from "vite";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { findChromium } from "../../../e2e/support/chromium.ts";
import { serveFolder } from "../../../e2e/support/loopback.ts";
import { failure } from "../testing/files.ts";
import { checksumOf } from "./checksum.ts";
import {
  cached,
  faultyHub,
  fresh,
  IMPATIENT,
  MIB,
  modelFiles,
  modelFolder,
  offline,
  WEIGHTS,
} from "./testing/hosts.ts";

const scratch = mkdtempSync(join(tmpdir(), "shaderlm-"));
const site = join(scratch, "site");
const entry = { page: join(import.meta.dirname, "testing", "page.ts") };
await build({
  configFile: false,
  logLevel: "error",
  build: { outDir: site, lib: { entry, formats: ["es"] } },
});
writeFileSync(
  join(site, "index.html"),
  '<script type="module" src="page.js"></script><input type="file" webkitdirectory>',
);
const browser = await chromium.launchPersistentContext(join(scratch, "profile"), {
  executablePath: findChromium(),
  args: ["--disable-gpu", "--js-flags=--expose-gc"],
});
afterAll(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/** A site with empty storage. It gives a function that opens a tab, whose calls run in `thread`. */
async function newSite(thread = "worker") {
  const server = await serveFolder(site);
  onTestFinished(server.close);
  return async () => {
    const page = await browser.newPage();
    onTestFinished(() => page.close());
    await page.goto(server.url);
    const call = (...call) => page.evaluate(([thread, call]) => performIn(thread, call), [thread, call]);
    return {
      page,
      call,
      origin: server.url,
      load: (hub, options) => call("load", "a/b", { hubUrl: hub.url, ...options }),
    };
  };
}

describe.each(["worker", "page"])("in a %s", (thread) => {
  test("two tabs load a gated model at once, it loads offline, and it is deleted", async () => {
    const hub = await faultyHub(modelFiles({ a: 9 * MIB, b: 1000 }), { accessToken: "hf_a", gated: ["a/b"] });
    const openTab = await newSite(thread);
    const tabs = [await openTab(), await openTab()];
    const results = await Promise.all(tabs.map((tab) => tab.load(hub, { accessToken: "hf_a" })));
    expect(results).toMatchObject(Array(2).fill({ content: hub.content, warnings: [] }));
    expect(hub.requests.filter(({ origin, authorization }) => origin === "cdn" && authorization)).toEqual([]);

    hub.fault = offline;
    expect(await Promise.all(tabs.map((tab) => tab.load(hub)))).toEqual(
      Array(2).fill(cached(hub, "offline")),
    );
    expect(await tabs[0].call("list")).toMatchObject([{ id: "a/b", complete: true }]);
    await tabs[0].call("delete", "a/b");
    expect(await tabs[1].call("list")).toEqual([]);
  });

  test("a quota that runs out means an uncached load and a warning", async () => {
    const hub = await faultyHub(modelFiles({ a: 9 * MIB }));
    const { page, origin, load, call } = await (await newSite(thread))();
    const session = await browser.newCDPSession(page);
    await session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 5 * MIB });
    expect(await load(hub)).toEqual(fresh(hub, "cache-unavailable"));
    expect(await call("list")).toEqual([]);
  });
});

test("an encoder that meets the quota leaves its model cached, and is stored once there is room", {
  tags: "large",
}, async () => {
  const hub = await faultyHub({
    ...modelFiles({ a: MIB, vision: 9 * MIB }),
    "preprocessor_config.json": "{}",
  });
  const { page, origin, call, load } = await (await newSite())();
  const session = await browser.newCDPSession(page);
  const limitTo = (quotaSize) => session.send("Storage.overrideQuotaForOrigin", { origin, quotaSize });
  const start = () => call("start", "a/b", { hubUrl: hub.url, policy: IMPATIENT });
  await limitTo(6 * MIB);
  await start();
  const listed = await call("list");
  const { content, warnings } = await call("readEncoder");
  expect(warnings).toEqual(["unchecked", "cache-unavailable"]);
  expect(await call("list")).toEqual(listed);
  hub.fault = offline;
  expect(await load(hub)).toEqual(cached(hub, "offline"));

  hub.fault = undefined;
  await limitTo(100 * MIB);
  await start();
  await call("readEncoder");
  hub.fault = offline;
  await start();
  expect(await call("readEncoder")).toEqual({ content, warnings: ["offline"] });
  await call("delete", "a/b");
  hub.fault = undefined;
  expect(await call("readEncoder")).toMatchObject({ content });
  expect(await call("list")).toEqual([]);
});

test("a reader thread gives the bytes and the checksum that its worker would", async () => {
  const { call } = await (await newSite())();
  const bytes = new Uint8Array(MIB + 3).map((_, index) => index % 251);
  const whole = { checksum: checksumOf(bytes), last: bytes.at(-1) };
  expect(await call("readByThread", bytes.length)).toEqual({
    alone: whole,
    byThread: whole,
    others: [undefined, undefined],
  });
});

test("a worker that may start no thread reads the cache itself", async () => {
  const hub = await faultyHub();
  const { call, load } = await (await newSite())();
  await call("forbidWorkers");
  expect([await load(hub), await load(hub)]).toEqual([fresh(hub), cached(hub)]);
});

test("a read of a Blob outlives garbage collections", async () => {
  const { call } = await (await newSite("page"))();
  expect(await call("readWhileCollecting", 4 * MIB)).toBe(4 * MIB);
});

test("a tab that is closed halfway leaves a download that the next tab takes up", {
  tags: "large",
}, async () => {
  const files = modelFiles({ a: 260 * MIB });
  const hub = await faultyHub(files);
  const openTab = await newSite();
  const first = await openTab();
  let sentBytes = 0;
  // The line is slower than the disk, as real ones are, so what is sent is received.
  hub.fault = ({ range, response }) => {
    if (!(range?.start > 0)) return false;
    response.writeHead(206, { "Content-Length": range.end - range.start });
    let { start } = range;
    const timer = setInterval(() => {
      const chunk = files[WEIGHTS].subarray(start, Math.min(range.end, start + MIB / 4));
      if (response.writableNeedDrain) return;
      response.write(chunk);
      start += chunk.length;
      sentBytes += chunk.length;
      if (sentBytes > 64 * MIB) first.page.close();
    }, 60);
    return response.on("close", () => clearInterval(timer));
  };
  await expect(first.load(hub)).rejects.toThrow("closed");

  hub.fault = undefined;
  hub.weightBytes = 0;
  const second = await openTab();
  expect(await second.call("list")).toMatchObject([{ complete: false }]);
  expect(await second.load(hub)).toEqual(fresh(hub));
  expect(sentBytes + hub.weightBytes - files[WEIGHTS].length).toBeLessThanOrEqual(25e6);
});

test("a reset, a stall and a rate limit are outlasted, and junk is found and not kept", {
  tags: "large",
}, async () => {
  const files = modelFiles({ a: MIB });
  const hub = await faultyHub(files);
  const { load } = await (await newSite())();
  const begin = ({ response, range }, then) =>
    response
      .writeHead(206, { "Content-Length": range.end - range.start })
      .write(files[WEIGHTS].subarray(range.start, range.start + 5000), then);
  const faults = [
    (it) => begin(it, () => it.response.socket.resetAndDestroy()),
    begin,
    ({ response }) => response.writeHead(429, { RateLimit: '"resolvers";r=0;t=1' }).end(),
    ({ response, range }) => response.writeHead(206).end(Buffer.alloc(range.end - range.start)),
  ];
  hub.fault = (it) => {
    const fault = it.range?.start > 0 && faults.shift();
    if (fault) fault(it);
    return fault;
  };
  const { code, message } = failure("download-failed", "SHA-256");
  const policy = { stallMs: 3000, giveUpMs: 60_000, rateLimitMs: 60_000 };
  expect(await load(hub, { policy })).toEqual({ code, message });
  expect(await load(hub)).toEqual(fresh(hub));
});

test("a 429 with no CORS headers is taken for a rate limit", { tags: "large" }, async () => {
  const hub = await faultyHub(undefined, { quota: { requests: 2, windowMs: 6000 }, limitShows: "nothing" });
  const { load } = await (await newSite())();
  const policy = { stallMs: 15_000, giveUpMs: 0, rateLimitMs: 60_000 };
  expect(await load(hub, { policy })).toEqual(fresh(hub, "rate-limited"));
});

test("a page reads many ranges through one signed URL", { tags: "large" }, async () => {
  const hub = await faultyHub(
    modelFiles(Object.fromEntries(Array.from({ length: 40 }, (_, index) => [index, 9000]))),
  );
  expect(await (await (await newSite())()).load(hub, { cache: false })).toEqual(fresh(hub));
  expect(
    hub.requests.filter(({ origin, path }) => origin === "hub" && path.endsWith(WEIGHTS)).length,
  ).toBeLessThan(12);
});

test("a host of another origin that ignores Range", async () => {
  const hub = await faultyHub(modelFiles({ vision: MIB, a: 5 * MIB }));
  hub.fault = ({ request }) => void delete request.headers.range;
  const { call } = await (await newSite())();
  expect(await call("load", `${hub.url}/a/b/resolve/main`, { policy: IMPATIENT })).toEqual(fresh(hub));
  expect(await call("load", `${hub.url}/a/b/resolve/main`, { policy: IMPATIENT })).toEqual(cached(hub));
});

test("a browser without a private file system, or without locks, loads uncached", async () => {
  const hub = await faultyHub();
  const openTab = await newSite();
  for (const missing of [
    ["StorageManager", "getDirectory"],
    ["WorkerNavigator", "storage"],
    ["WorkerNavigator", "locks"],
  ]) {
    const { call, load } = await openTab();
    await call("remove", ...missing);
    expect(await load(hub)).toEqual(fresh(hub, "cache-unavailable"));
    expect(await call("list")).toEqual([]);
  }
});

test("a picked folder and a directory handle are read in a worker", async () => {
  const { folder, content } = await modelFolder();
  const { page } = await (await newSite())();
  await page.setInputFiles("input", folder);
  const results = await page.evaluate(async () => {
    const files = [...document.querySelector("input").files];
    const handle = await (await navigator.storage.getDirectory()).getDirectoryHandle("model", {
      create: true,
    });
    for (const file of files) {
      await file
        .stream()
        .pipeTo(await (await handle.getFileHandle(file.name, { create: true })).createWritable());
    }
    return [
      await performIn("worker", ["readFiles", files.map((file) => [file.webkitRelativePath, file])]),
      await performIn("worker", ["readDirectory", handle]),
    ];
  });
  expect(results).toMatchObject([{ content }, { content }]);
});

test("a file that is replaced in a directory is no longer read by its old offsets", async () => {
  const { call } = await (await newSite())();
  expect(await call("readReplacedFile")).toMatchObject({
    code: "invalid-file",
    message: expect.stringContaining("has changed"),
  });
});
