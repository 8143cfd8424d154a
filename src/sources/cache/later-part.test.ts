import { rmSync, truncateSync, writeFileSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findFile, listen, pathOf, sendFile } from "../../../e2e/support/loopback.ts";
import { commitOf } from "../../../e2e/support/stand-in-hub.ts";
import { ADAPTER_PREFIX } from "../../checkpoint/adapter/changes.ts";
import { joinSources } from "../../checkpoint/adapter/joined-source.ts";
import { withoutCopiedHead } from "../../checkpoint/tied-head.ts";
import { openFolderSource } from "../folder-source.ts";
import { createSha256 } from "../streaming-sha256.ts";
import { entry, failure, pattern, safetensors } from "../testing/files.ts";
import { deleteModel } from "./catalog.ts";
import { openCachedSource } from "./open.ts";
import {
  cached,
  faultyHub,
  flipAt,
  MIB,
  modelFiles,
  modelFolder,
  offline,
  WEIGHTS,
} from "./testing/hosts.ts";
import { encoderReader, readSource } from "./testing/read-model.ts";
import { newCache } from "./testing/temporary-cache.ts";

const PROCESSOR = { "preprocessor_config.json": '{"size": 3}' };
const IN_ENCODER = MIB;
const IN_TEXT = 100_000;
const NOT_ONLINE = failure("download-failed", "you must be online for the first image");

const filesOf = (seed = 0) => ({
  ...modelFiles({ a: 200_000, vision1: MIB, b: 1000, vision2: MIB }, seed),
  ...PROCESSOR,
});
const encoderIn = async (folder) => (await encoderReader(await openFolderSource(folder)))();

/** Loads the text model, and keeps its source as an engine does. */
async function startAt(cache, location, options = {}) {
  let source: unknown;
  const onSource = (opened) => (source = opened);
  const text = await cache.load(location, { ...options, keepsOpen: true, onSource });
  return { ...text, source, readEncoder: await encoderReader(source) };
}

async function setUp(files = filesOf(), options = {}) {
  const [hub, cache] = [await faultyHub(files), newCache()];
  const start = () => startAt(cache, "a/b", { hubUrl: hub.url, ...options });
  const encoder = await encoderIn(hub.folder);
  async function startOffline() {
    hub.fault = offline;
    expect(await cache.list()).toMatchObject([{ complete: true }]);
    const engine = await start();
    expect(engine).toMatchObject(cached(hub, "offline"));
    return engine;
  }
  const expectAllOffline = async () => expect(await (await startOffline()).readEncoder()).toBe(encoder);
  return { hub, cache, start, startOffline, expectAllOffline, encoder, engine: await start() };
}

const cutSecondTensor = ({ range, response }) =>
  range?.start > 1.1 * MIB && setTimeout(() => response.destroy(), 100);
const quotaError = () => new DOMException("full", "QuotaExceededError");

describe("the encoder, from the Hub", () => {
  test("is fetched once, outlasts a load of the text alone, and then works offline", async () => {
    const { hub, cache, engine, encoder, expectAllOffline } = await setUp();
    expect(hub.requests.filter(({ path }) => path.includes("processor"))).toEqual([]);
    expect(hub.weightBytes).toBeLessThan(MIB / 2);
    expect(await engine.readEncoder()).toBe(encoder);
    expect(hub.weightBytes).toBe(filesOf()[WEIGHTS].length);

    hub.requests.length = 0;
    // As after a lost device.
    await readSource(engine.source);
    expect(await engine.readEncoder()).toBe(encoder);
    expect(engine.source.download.cachedBytes).toBe(2 * MIB);
    expect(hub.requests).toEqual([]);
    expect(await cache.loadFrom(hub)).toEqual(cached(hub));
    await expectAllOffline();
  });

  test("a cut download leaves the text model, and goes on in this engine or the next", async () => {
    for (const isRestarted of [false, true]) {
      const { hub, engine, encoder, start, startOffline, expectAllOffline } = await setUp();
      hub.fault = cutSecondTensor;
      await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", WEIGHTS));
      await startOffline();
      Object.assign(hub, { fault: undefined, weightBytes: 0 });
      expect(await (isRestarted ? await start() : engine).readEncoder()).toBe(encoder);
      expect(hub.weightBytes).toBe(MIB);
      await expectAllOffline();
    }
  });

  test("a load of the text alone does not finish a download that was cut near its end", async () => {
    const files = { ...modelFiles({ a: 200_000, vision1: MIB, b: 1000, vision2: MIB / 2 }), ...PROCESSOR };
    const { hub, engine, encoder, start, expectAllOffline } = await setUp(files);
    hub.fault = cutSecondTensor;
    await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", WEIGHTS));
    Object.assign(hub, { fault: undefined, weightBytes: 0 });
    const next = await start();
    expect(hub.weightBytes).toBe(0);
    expect(await next.readEncoder()).toBe(encoder);
    expect(hub.weightBytes).toBe(MIB / 2);
    await expectAllOffline();
  });

  test("the warning of a full store names the encoder", async () => {
    const [hub, cache] = [await faultyHub(filesOf()), newCache()];
    const onWarning = vi.fn();
    const source = await openCachedSource("a/b", cache.open, {
      hubUrl: hub.url,
      createSha256: async () => createSha256(),
      onWarning,
    });
    await readSource(source);
    cache.beforeWrite = () => {
      throw quotaError();
    };
    await (await encoderReader(source))();
    expect(onWarning.mock.lastCall[0].message).toMatch(/^The image encoder is loaded without being cached/);
  });

  test("a processor file that failed is asked for again", async () => {
    const { hub, engine, encoder } = await setUp();
    hub.fault = offline;
    await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", "preprocessor"));
    hub.fault = undefined;
    expect(await engine.readEncoder()).toBe(encoder);
  });

  test("damage is found by the file's hash, and only the encoder is fetched again", async () => {
    const { hub, engine, encoder, startOffline, expectAllOffline } = await setUp();
    hub.fault = flipAt(IN_ENCODER);
    await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", "SHA-256"));
    await startOffline();
    Object.assign(hub, { fault: undefined, weightBytes: 0 });
    expect(await engine.readEncoder()).toBe(encoder);
    expect(hub.weightBytes).toBe(2 * MIB);
    await expectAllOffline();
  });

  test("damage that was stored and never checked does not fail the text model offline", async () => {
    const { hub, engine, encoder, start, startOffline } = await setUp();
    hub.fault = flipAt(IN_ENCODER);
    await engine.readEncoder({ isFinished: false });
    await startOffline();
    hub.fault = undefined;
    expect(await (await start()).readEncoder()).toBe(encoder);
  });

  test("damage in the text's unchecked download is mended", async () => {
    const { hub, cache, encoder, start, expectAllOffline } = await setUp();
    await deleteModel(cache.open, "a/b");
    hub.fault = flipAt(IN_TEXT);
    const engine = await start();
    expect(engine.content).not.toBe(hub.content);
    hub.fault = undefined;
    await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", "mended"));
    expect(await engine.readEncoder()).toBe(encoder);
    await expectAllOffline();
  });

  test("a load that takes the encoder at once mends such damage and starts again", async () => {
    const [hub, cache] = [await faultyHub(filesOf()), newCache()];
    hub.fault = flipAt(IN_TEXT);
    await cache.loadFrom(hub);
    hub.fault = undefined;
    async function read(source) {
      const text = await readSource(source);
      return { ...text, encoder: await (await encoderReader(source))() };
    }
    const encoder = await encoderIn(hub.folder);
    expect(await cache.loadFrom(hub, { read })).toMatchObject({ content: hub.content, encoder });
  });

  test("a head that is a copy is not fetched for the hash", async () => {
    const [table, bytes] = [pattern(2 * MIB), 2 * MIB];
    const names = ["embed_tokens.weight", "lm_head.weight", "vision"];
    const header = names.map((name, at) => [name, entry("U8", [2048, 1024], at * bytes, (at + 1) * bytes)]);
    const weights = Buffer.concat([safetensors(Object.fromEntries(header), 0), table, table, table]);
    const files = { ...filesOf(), [WEIGHTS]: weights };
    const { hub, engine, encoder } = await setUp(files, { chooseTensors: withoutCopiedHead });
    hub.weightBytes = 0;
    expect(await engine.readEncoder()).toBe(encoder);
    expect(hub.weightBytes).toBe(bytes);
  });

  test.each([
    ["a piece", (name) => /-\d{7}$/.test(name)],
    ["the record", (name) => name.endsWith(".json")],
  ])("a store that fills up at %s is left as it was", async (_, isTooMuch) => {
    const { hub, cache, engine, encoder, startOffline, expectAllOffline } = await setUp();
    const listed = await cache.list();
    cache.beforeWrite = (name) => {
      if (!isTooMuch(name)) return;
      cache.beforeWrite = undefined;
      // A browser has emptied the file by now.
      for (const file of cache.files()) if (file.endsWith(name)) truncateSync(file);
      throw quotaError();
    };
    expect(await engine.readEncoder()).toBe(encoder);
    expect(engine.warnings).toEqual(["unchecked", "cache-unavailable"]);
    expect(await cache.list()).toEqual(listed);
    await startOffline();
    hub.fault = undefined;
    expect(await engine.readEncoder()).toBe(encoder);
    await expectAllOffline();
  });

  test("an engine that started offline says so, and fetches it once the network is back", async () => {
    const { hub, cache, encoder, startOffline, expectAllOffline } = await setUp({ ...filesOf(), other: "x" });
    const engine = await startOffline();
    await expect(engine.readEncoder()).rejects.toMatchObject(NOT_ONLINE);
    hub.fault = ({ range, response }) => range && response.destroy();
    await expect(engine.readEncoder()).rejects.toMatchObject(NOT_ONLINE);
    hub.fault = undefined;
    expect(await engine.readEncoder()).toBe(encoder);
    await expectAllOffline();
    hub.fault = undefined;
    const read = async (source) => ({ paths: await source.list() });
    expect((await cache.loadFrom(hub, { read })).paths).toContain("other");
  });

  test("so does one at a pinned commit, which starts with no request", async () => {
    const { hub, start } = await setUp(filesOf(), { revision: commitOf("a/b") });
    hub.fault = offline;
    await expect((await start()).readEncoder()).rejects.toMatchObject(NOT_ONLINE);
  });

  test("a model that was deleted is not stored in part", async () => {
    for (const isDuring of [false, true]) {
      const { cache, engine, encoder } = await setUp();
      if (isDuring) cache.beforeWrite = () => rmSync(`${cache.root}/v1`, { recursive: true, force: true });
      else await deleteModel(cache.open, "a/b");
      expect(await engine.readEncoder()).toBe(encoder);
      expect(cache.files()).toEqual([]);
    }
  });

  test("after another load has taken a push, it is of the old commit and leaves the new one cached", async () => {
    const { hub, cache, engine, encoder } = await setUp();
    const second = await modelFolder(filesOf(2));
    hub.push("a/b", second.folder);
    await cache.loadFrom(hub);
    const listed = await cache.list();
    expect(await engine.readEncoder()).toBe(encoder);
    expect(await cache.list()).toEqual(listed);
    hub.fault = offline;
    expect(await cache.loadFrom(hub)).toEqual(cached(second, "offline"));
  });

  test("with no cache, a file that is hashed fails once and then passes", async () => {
    const files = { ...modelFiles({ a: 1000, vision: 2 * MIB }), ...PROCESSOR };
    const { hub, cache, engine, encoder } = await setUp(files, { cache: false });
    hub.fault = flipAt(IN_ENCODER);
    await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", "SHA-256"));
    hub.fault = undefined;
    expect(await engine.readEncoder()).toBe(encoder);
    expect(cache.files()).toEqual([]);
  });

  test("is stored for a base and for its adapter", async () => {
    const [base, adapter] = [await setUp(), await setUp(filesOf(2))];
    const joining = { hasModules: false, openRest: async () => {} };
    const joined = joinSources(base.engine.source, adapter.engine.source, joining);
    const readEncoder = await encoderReader(joined, { alsoUnder: ADAPTER_PREFIX });
    await readEncoder();
    await base.expectAllOffline();
    await adapter.expectAllOffline();
  });
});

test.each([true, false])(
  "from a static host (Range: %s), the encoder outlasts a load of the text alone, and works offline",
  async (hasRange) => {
    const { folder } = await modelFolder(filesOf());
    let isUp = true;
    const server = await listen((request, response) => {
      if (!hasRange) delete request.headers.range;
      const file = findFile(folder, pathOf(request));
      if (!isUp) response.destroy();
      else if (file) sendFile(request, response, file);
      else response.writeHead(404).end();
    });
    onTestFinished(server.close);
    const [cache, encoder] = [newCache(), await encoderIn(folder)];
    const engine = await startAt(cache, server.url);
    isUp = false;
    await expect((await startAt(cache, server.url)).readEncoder()).rejects.toMatchObject(NOT_ONLINE);
    isUp = true;
    expect(await engine.readEncoder()).toBe(encoder);
    await cache.load(server.url);
    isUp = false;
    expect(await (await startAt(cache, server.url)).readEncoder()).toBe(encoder);
  },
);

test("a file that a host without validators replaces fails the encoder, and leaves the text model", async () => {
  const { folder, content } = await modelFolder(filesOf());
  let isUp = true;
  const server = await listen((request, response) => {
    const writeHead = response.writeHead.bind(response);
    response.writeHead = (status, headers = {}) => {
      for (const name of ["etag", "last-modified"]) response.removeHeader(name);
      const kept = Object.entries(headers).filter(([name]) => !/etag|last-modified/i.test(name));
      return writeHead(status, Object.fromEntries(kept));
    };
    const file = findFile(folder, pathOf(request));
    if (!isUp) response.destroy();
    else if (file) sendFile(request, response, file);
    else response.writeHead(404).end();
  });
  onTestFinished(server.close);
  const cache = newCache();
  const engine = await startAt(cache, server.url);
  const largePieces = () => cache.files().filter((name) => /-\d{7}$/.test(name));
  const before = largePieces();
  writeFileSync(`${folder}/${WEIGHTS}`, filesOf(7)[WEIGHTS]);
  await expect(engine.readEncoder()).rejects.toMatchObject(failure("download-failed", "changed"));
  expect(largePieces()).toEqual(before);
  isUp = false;
  expect(await cache.load(server.url)).toMatchObject({ content, isCached: true });
});
