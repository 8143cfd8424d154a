/** When the image encoder is downloaded, and what the cache then holds, through the engine and the Hub stand-in. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deleteCachedModel, inspectModel, listCachedModels } from "shaderlm";
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { watchGpu } from "../../src/gpu/testing/faults.ts";
import { alterBody } from "../../src/sources/cache/testing/hosts.ts";
import { entry, failure, folderWith, safetensors } from "../../src/sources/testing/files.ts";
import { exactEngine, expectReplyOf, IMAGE_FIXTURES, PROJECTORS, sayHello } from "../gguf/testing/sight.ts";
import { startHub } from "../support/stand-in-hub.ts";

const OF_ENCODER = /processor|mmproj/;
const NOT_ONLINE = failure("download-failed", "you must be online for the first image");

beforeEach(() => void vi.stubEnv("SHADERLM_CACHE", folderWith({})));

/** A tiny encoder would be fetched with the text model, to hash their file. An unused tensor makes that too costly. */
function withLargeTower() {
  const folder = folderWith({});
  cpSync(join(IMAGE_FIXTURES, "idefics3"), folder, { recursive: true });
  const path = join(folder, "model.safetensors");
  const file = readFileSync(path);
  const dataStart = 8 + Number(file.readBigUInt64LE());
  const [data, padding] = [file.subarray(dataStart), Buffer.alloc(2 ** 21)];
  const header = {
    ...JSON.parse(file.subarray(8, dataStart)),
    "model.vision_model.unused": entry("U8", [padding.length], data.length, data.length + padding.length),
  };
  writeFileSync(path, Buffer.concat([safetensors(header, 0), data, padding]));
  return folder;
}

async function hubWith(folders) {
  const state = { fault: undefined };
  const hub = await startHub(folders, { intercept: (...what) => state.fault?.(...what) });
  onTestFinished(hub.close);
  const events = [];
  const options = { hubUrl: hub.url, onWarning() {} };
  return Object.assign(state, {
    options,
    events,
    start: (more = {}) =>
      exactEngine("a/b", { ...options, onProgress: (event) => events.push(event), ...more }),
    /** The requests since the last call. */
    takeRequests: () => hub.requests.splice(0),
    goOffline() {
      state.fault = (_, response) => response.destroy();
    },
  });
}

const rangeBytes = (requests) =>
  requests
    .filter(({ origin, range }) => origin === "cdn" && range)
    .map(({ range }) => range.match(/\d+/g))
    .reduce((sum, [first, last]) => sum + (last - first + 1), 0);

describe.each([
  ["safetensors", withLargeTower],
  ["GGUF", () => join(PROJECTORS, "idefics3")],
])("%s", (_, folderOf) => {
  async function setUp() {
    const folder = folderOf();
    const hub = await hubWith({ "a/b": folder });
    return Object.assign(hub, { look: (engine) => expectReplyOf(folder, engine) });
  }

  test("the first image fetches the encoder, with progress, and images then work offline", async () => {
    const hub = await setUp();
    expect((await inspectModel("a/b", hub.options)).capabilities).toContain("images");
    const engine = await hub.start();
    await sayHello(engine);
    expect(hub.takeRequests().filter(({ path }) => OF_ENCODER.test(path))).toEqual([]);
    expect(hub.events.splice(0).filter(({ part }) => part)).toEqual([]);
    const [{ bytes: textBytes }] = await listCachedModels();

    await hub.look(engine);
    const { totalBytes } = hub.events[0];
    expect(hub.events.filter(({ part }) => part !== "vision")).toEqual([]);
    expect(hub.events[0].loadedBytes).toBe(0);
    expect(hub.events.at(-1)).toMatchObject({ loadedBytes: totalBytes, receivedBytes: totalBytes });
    const fetched = rangeBytes(hub.takeRequests());
    // The read of a header takes in some of the tensors after it.
    const missing = totalBytes - hub.events.at(-1).cachedBytes;
    expect(missing).toBeGreaterThan(0);
    expect(fetched).toBeGreaterThanOrEqual(missing);
    expect(fetched).toBeLessThan(1.1 * totalBytes);
    const listed = await listCachedModels({ unfinished: true });
    expect(listed).toMatchObject([{ complete: true }]);
    expect(listed[0].bytes).toBeGreaterThanOrEqual(textBytes + fetched);

    await hub.start();
    hub.goOffline();
    await hub.look(await hub.start());
    expect(hub.events.at(-1)).toMatchObject({ part: "vision", cachedBytes: totalBytes });
  });

  test("vision: true stores it at load, and a lost device reads it from the cache", async () => {
    const [hub, gpu] = [await setUp(), watchGpu()];
    const engine = await hub.start({ vision: true });
    expect(hub.events.at(-1)).toMatchObject({ part: "vision", phase: "preparing" });
    hub.takeRequests();
    await hub.look(engine);
    gpu.fail("loss");
    await expect(sayHello(engine)).rejects.toMatchObject({ code: "device-lost" });
    await hub.look(engine);
    expect(hub.takeRequests()).toEqual([]);
    hub.goOffline();
    await hub.look(await hub.start({ vision: true }));
  });

  test("offline without it, the model chats, and an image needs the network", async () => {
    const hub = await setUp();
    await hub.start();
    hub.goOffline();
    await expect(hub.start({ vision: true })).rejects.toMatchObject(NOT_ONLINE);
    const engine = await hub.start();
    expect(engine.info.capabilities).toContain("images");
    await expect(hub.look(engine)).rejects.toMatchObject(NOT_ONLINE);
    expect((await sayHello(engine)).usage.completion_tokens).toBe(1);
    hub.fault = undefined;
    await hub.look(engine);
    hub.goOffline();
    await hub.look(await hub.start());
  });

  test("images work after the model was deleted, and with no cache", async () => {
    const hub = await setUp();
    const engine = await hub.start();
    await deleteCachedModel("a/b");
    await hub.look(engine);
    await hub.look(await hub.start({ cache: false }));
    expect(await listCachedModels({ unfinished: true })).toEqual([]);
  });
});

test.each([true, false])("a damaged mmproj fails one image, and not the next (cache: %s)", async (cache) => {
  const folder = join(PROJECTORS, "idefics3");
  const hub = await hubWith({ "a/b": folder });
  const engine = await hub.start({ cache });
  hub.fault = (_, response, origin) =>
    origin === "cdn" &&
    alterBody(response, (bytes, offset) => {
      if (offset > 0 || bytes.length > 20_000) bytes[bytes.length - 2] ^= 1;
    });
  await expect(expectReplyOf(folder, engine)).rejects.toMatchObject(failure("download-failed", "SHA-256"));
  expect(await listCachedModels({ unfinished: true })).toMatchObject(cache ? [{ complete: true }] : []);
  hub.fault = undefined;
  await expectReplyOf(folder, engine);
});

test("an adapter and its base work offline after one image, and so does the base alone", async () => {
  const folder = join(PROJECTORS, "idefics3");
  const adapter = join(folder, "adapter");
  const hub = await hubWith({ "a/b": folder, "a/lora": adapter });
  await expectReplyOf(adapter, await hub.start({ adapter: "a/lora" }));
  hub.goOffline();
  await expectReplyOf(adapter, await hub.start({ adapter: "a/lora" }));
  await expectReplyOf(folder, await hub.start());
});
