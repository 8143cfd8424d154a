import { writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { findFile, listen, pathOf, sendFile } from "../../e2e/support/loopback.ts";
import { commitOf, startHub } from "../../e2e/support/stand-in-hub.ts";
import { entry, failure, folderWith, pattern, safetensors } from "./testing/files.ts";
import { setRetryPolicy } from "./testing/retry-policy.ts";
import { openUrlSource } from "./url-source.ts";

const WEIGHTS = "model.safetensors";
const DATA = pattern(300_000);
const FILES = { "config.json": "{}", [WEIGHTS]: DATA, empty: "", "small one/config.json": "[]" };

async function expectReadable(source) {
  expect(await source.sizeOf(WEIGHTS)).toBe(DATA.length);
  expect(DATA.subarray(7, 290_001).equals(await source.readRange(WEIGHTS, 7, 290_001))).toBe(true);
  expect(Buffer.from(await source.readFile("config.json")).toString()).toBe("{}");
  expect(await source.readFile("absent.json")).toBeUndefined();
  expect(await source.sizeOf("absent.safetensors")).toBeUndefined();
}

/** A static host of FILES at `prefix`. `intercept` gets each request first, and returns truthy if it answered. */
async function host(intercept = () => false, prefix = "/") {
  const folder = folderWith(FILES);
  const server = await listen((request, response) => {
    const path = pathOf(request);
    const file = path.startsWith(prefix) && findFile(folder, path.slice(prefix.length));
    if (intercept({ request, response, file, isWeights: path.endsWith(WEIGHTS) })) return;
    if (file) sendFile(request, response, file);
    else response.writeHead(404).end();
  });
  onTestFinished(server.close);
  return server.url;
}

describe("on the Hub", () => {
  async function hub() {
    const folder = folderWith(FILES);
    const options = { accessToken: "hf_right", gated: ["a/gated"] };
    const server = await startHub({ "a/b": folder, "a/gated": folder }, options);
    onTestFinished(server.close);
    return server;
  }

  test("reads every file at one commit", async () => {
    const { url, requests } = await hub();
    await expectReadable(await openUrlSource("a/b", { hubUrl: url }));
    const revisions = requests.slice(1).map(({ path }) => path.match(/(?:tree|resolve)\/(\w+)/)[1]);
    expect(new Set(revisions)).toEqual(new Set([commitOf("a/b")]));
  });

  test("a link to a subfolder reads from it", async () => {
    const { url } = await hub();
    const source = await openUrlSource(`${url}/a/b/tree/main/small one`, { hubUrl: url });
    expect(Buffer.from(await source.readFile("config.json")).toString()).toBe("[]");
  });

  test("the token goes to the Hub, and not where it redirects", async () => {
    const { url, requests } = await hub();
    await expectReadable(await openUrlSource("a/gated", { hubUrl: url, accessToken: "hf_right\n" }));
    const seen = new Set(requests.map(({ origin, authorization }) => `${origin} ${authorization}`));
    expect(seen).toEqual(new Set(["hub Bearer hf_right", "cdn undefined"]));
  });

  test.each([
    ["a/unknown", {}, failure("model-not-found", "no model a/unknown that is public")],
    ["a/unknown", { accessToken: "hf_right" }, failure("model-not-found", "this accessToken may read")],
    ["a/b", { revision: "v9" }, failure("model-not-found", 'no revision "v9"')],
    ["a/b", { accessToken: "hf_wrong" }, failure("access-denied", "does not accept the accessToken")],
    ["a/b", { accessToken: "hf_a\nb" }, failure("invalid-option", "accessToken")],
    ["a/gated", {}, failure("access-denied", "a/gated is gated")],
  ])("%s with %j is refused", async (id, options, expected) => {
    const { url } = await hub();
    await expect(openUrlSource(id, { hubUrl: url, ...options })).rejects.toMatchObject(expected);
  });

  test("a mirror needs nothing but the files", async () => {
    await expectReadable(await openUrlSource("a/b", { hubUrl: await host(undefined, "/a/b/resolve/main/") }));
  });
});

describe("in a folder", () => {
  test("every request carries the URL's query, and none the token", async () => {
    const seen = new Set();
    const url = await host(({ request }) => {
      seen.add(`${request.url.split("?")[1]} ${request.headers.authorization}`);
    });
    const source = await openUrlSource(`${url}?signature=secret`, { accessToken: "hf_right" });
    await expectReadable(source);
    expect(await source.sizeOf("empty")).toBe(0);
    expect(seen).toEqual(new Set(["signature=secret undefined"]));
    expect(source.name).toBe(`${url}/`);
  });

  const webPage = (response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<html>");
  test.each([
    ["its index.html", webPage, failure("model-not-found", "a web page in place of config.json")],
    ["403", (response) => response.writeHead(403).end(), failure("access-denied", "HTTP 403")],
    ["404", (response) => response.writeHead(404).end(), failure("model-not-found", "has no config.json")],
  ])("a host may answer %s for what it lacks", async (_, answer, wrongFolder) => {
    const url = await host(({ response, file }) => !file && answer(response));
    await expectReadable(await openUrlSource(url));
    await expect(openUrlSource(`${url}/wrong`)).rejects.toMatchObject(wrongFolder);
  });

  test.each([
    ["hides Content-Range, as CORS does", { withRange: false, maxBytes: Infinity }],
    ["caps the length of a range", { withRange: true, maxBytes: 50_000 }],
  ])("a host that %s works", async (_, { withRange, maxBytes }) => {
    const url = await host(({ request, response, isWeights }) => {
      if (!isWeights || !request.headers.range) return false;
      const [start, last] = request.headers.range.match(/\d+/g).map(Number);
      const body = DATA.subarray(start, Math.min(last + 1, start + maxBytes));
      const range = `bytes ${start}-${start + body.length - 1}/${DATA.length}`;
      return response.writeHead(206, withRange ? { "Content-Range": range } : {}).end(body);
    });
    await expectReadable(await openUrlSource(url));
  });

  // With no Range there may be no length either, so the size has to come from the header.
  const MODEL = safetensors({ a: entry("U8", [400_000], 0, 400_000) }, 400_000);
  test.each([
    ["ignores Range", {}, MODEL],
    ["compresses whole files", { "Content-Encoding": "gzip" }, gzipSync(MODEL)],
  ])("a host that %s sends a file once for reads in order", async (_, headers, body) => {
    let requests = 0;
    const url = await host(
      ({ response, isWeights }) => isWeights && ++requests && response.writeHead(200, headers).end(body),
    );
    const source = await openUrlSource(url);
    onTestFinished(source.close);
    expect(await source.sizeOf(WEIGHTS)).toBe(MODEL.length);
    requests = 0;
    const ranges = [
      [100, 150_000],
      [150_000, 200_000],
      [300_000, MODEL.length],
    ];
    const reads = await Promise.all(ranges.map(([start, end]) => source.readRange(WEIGHTS, start, end)));
    expect(reads.map((bytes, at) => MODEL.subarray(...ranges[at]).equals(bytes))).toEqual([true, true, true]);
    expect(requests).toBe(1);
    expect(MODEL.subarray(5, 9).equals(await source.readRange(WEIGHTS, 5, 9))).toBe(true);
    await expect(source.readRange(WEIGHTS, 9, MODEL.length + 1)).rejects.toMatchObject(
      failure("invalid-file", "cut short"),
    );
  });

  test("a file that changes during the download is not mixed", async () => {
    let file;
    const source = await openUrlSource(
      await host((exchange) => {
        file = exchange.file;
      }),
    );
    await source.sizeOf(WEIGHTS);
    writeFileSync(file, Buffer.alloc(DATA.length));
    await expect(source.readRange(WEIGHTS, 0, 8)).rejects.toMatchObject(
      failure("download-failed", "changed"),
    );
  });

  test("a small file that never ends is refused at the limit", async () => {
    const url = await host(
      ({ response }) => response.writeHead(200, { "Content-Length": 2e9 }).write("{") || true,
    );
    await expect(openUrlSource(url)).rejects.toMatchObject(failure("invalid-file", "over the limit"));
  });

  test.each([
    ["before its headers", () => true],
    ["inside its body", (response) => response.writeHead(206).write(DATA.subarray(0, 100)) || true],
    [
      "on a host that ignores Range",
      (response) => response.writeHead(200).write(DATA.subarray(0, 100)) || true,
    ],
  ])("a request that stalls %s is made again", async (name, stall) => {
    let stalls = name.includes("Range") ? 2 : 1;
    const url = await host(({ response, isWeights }) => isWeights && stalls-- > 0 && stall(response));
    setRetryPolicy({ stallMs: 1000, giveUpMs: 60_000, rateLimitMs: 0 });
    onTestFinished(() => setRetryPolicy());
    const source = await openUrlSource(url);
    onTestFinished(source.close);
    expect(DATA.subarray(0, 5000).equals(await source.readRange(WEIGHTS, 0, 5000))).toBe(true);
  });

  test.each([
    ["Retry-After in seconds", 503, () => ({ "Retry-After": "1" })],
    ["Retry-After as a date", 429, () => ({ "Retry-After": new Date(Date.now() + 2000).toUTCString() })],
    ["the Hub's RateLimit", 429, () => ({ RateLimit: '"resolvers";r=0;t=1' })],
  ])("%s is waited for", async (_, status, headers) => {
    const times = [];
    const url = await host(
      ({ response, isWeights }) =>
        isWeights && times.push(Date.now()) === 1 && response.writeHead(status, headers()).end(),
    );
    await (await openUrlSource(url)).readRange(WEIGHTS, 0, 8);
    expect(times).toHaveLength(2);
    expect(times[1] - times[0]).toBeGreaterThan(900);
  });

  test("a long wait is announced and can be aborted, and one past the limit is an error", async () => {
    const limited = (seconds) =>
      host(({ response }) => response.writeHead(429, { "Retry-After": seconds }).end());
    const controller = new AbortController();
    const options = { signal: controller.signal, onWarning: (warning) => controller.abort(warning) };
    await expect(openUrlSource(await limited(60), options)).rejects.toMatchObject({ code: "rate-limited" });
    await expect(openUrlSource(await limited(3600))).rejects.toMatchObject(
      failure("download-failed", "a wait of 3600 s"),
    );
  });

  test("a range that breaks goes on where it stopped", async () => {
    const ranges = [];
    const url = await host(({ request, response, isWeights }) => {
      if (!isWeights) return false;
      ranges.push(request.headers.range);
      if (ranges.length === 1) return response.writeHead(503).end();
      if (ranges.length > 2) return false;
      response.writeHead(206, { "Content-Length": 9000 }).write(DATA.subarray(1000, 5000));
      return setTimeout(() => response.destroy(), 300);
    });
    const bytes = await (await openUrlSource(url)).readRange(WEIGHTS, 1000, 10_000);
    expect(DATA.subarray(1000, 10_000).equals(bytes)).toBe(true);
    expect(ranges).toEqual(["bytes=1000-9999", "bytes=1000-9999", "bytes=5000-9999"]);
  });

  test("a range that keeps breaking is an error that names the file", async () => {
    setRetryPolicy({ stallMs: 15_000, giveUpMs: 500, rateLimitMs: 0 });
    onTestFinished(() => setRetryPolicy());
    const source = await openUrlSource(
      await host(({ response, isWeights }) => isWeights && response.destroy()),
    );
    await expect(source.readRange(WEIGHTS, 0, 8)).rejects.toMatchObject(failure("download-failed", WEIGHTS));
  });

  test("an abort ends a read with the signal's reason", async () => {
    const controller = new AbortController();
    const reason = new Error("enough");
    const url = await host(({ response, isWeights }) => {
      if (isWeights) response.writeHead(206).write("half", () => controller.abort(reason));
      return isWeights;
    });
    const source = await openUrlSource(url, { signal: controller.signal });
    await expect(source.readRange(WEIGHTS, 0, 8)).rejects.toBe(reason);
    await expect(openUrlSource("a/b", { hubUrl: url, signal: controller.signal })).rejects.toBe(reason);
  });
});
