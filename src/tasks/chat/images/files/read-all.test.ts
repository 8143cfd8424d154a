import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { dataUrl, fixture, REQUEST } from "../../../../../e2e/images/files/testing/readers.ts";
import { listen } from "../../../../../e2e/support/loopback.ts";
import { MAX_FILE_BYTES } from "./limits.ts";
import { nodeImages } from "./node-images.ts";
import { MAX_REQUEST_BYTES, readAll } from "./read-all.ts";

const PNG = fixture("plain.png");
const OVER = "takes the request's images over their limit of 512 MiB";

function read(sources) {
  const parts = sources.map((source, index) => ({ source, name: `image ${index}` }));
  return readAll(nodeImages(), parts, REQUEST.signal);
}

const blobClaiming = (size) => ({ size, arrayBuffer: vi.fn(async () => Uint8Array.from(PNG).buffer) });
/** They leave `room` bytes of the budget. */
const blobsLeaving = (room) =>
  Array.from({ length: 8 }, (_, index) => blobClaiming(MAX_REQUEST_BYTES / 8 - (index === 0 ? room : 0)));

async function serve(handler) {
  const server = await listen(handler);
  onTestFinished(() => server.close());
  return server.url;
}

test("known sizes are summed before any read", async () => {
  const url = dataUrl(PNG);
  expect(await read([...blobsLeaving(url.length), url])).toHaveLength(9);
  for (const last of [url, new Blob([url]), { width: url.length / 2, height: 1 }]) {
    const blobs = blobsLeaving(url.length - 1);
    await expect(read([...blobs, last])).rejects.toMatchObject({
      code: "invalid-request",
      message: expect.stringContaining(`image 8 ${OVER}`),
    });
    expect(blobs[0].arrayBuffer).not.toHaveBeenCalled();
  }
});

test("downloads count as they arrive", async () => {
  const url = await serve((_, response) => response.write(Buffer.alloc(2000)));
  await expect(read([...blobsLeaving(1000), url])).rejects.toThrow(`image 8 ${OVER}`);
});

test("a source is read and counted once, and each part keeps its name", async () => {
  const handler = vi.fn((_, response) => response.end(fixture("one-pixel.png")));
  const [url, blob] = [await serve(handler), blobClaiming(MAX_FILE_BYTES)];
  const sources = Array.from({ length: 32 }, (_, index) => (index % 2 ? url : blob));
  expect(await read(sources)).toMatchObject(
    sources.map((source, index) => ({ name: `image ${index}`, width: source === url ? 1 : 19 })),
  );
  expect([handler.mock.calls.length, blob.arrayBuffer.mock.calls.length]).toEqual([1, 1]);
});

test("six are read at a time, and a failure ends the others", async () => {
  const responses = new Map();
  const url = await serve((request, response) => responses.set(request.url, response));
  const reading = read(Array.from({ length: 20 }, (_, index) => `${url}/${index}`));
  await vi.waitUntil(() => responses.size >= 6, 60_000);
  const closed = [...responses.values()].map((response) => once(response, "close"));
  responses.get("/3").writeHead(404).end();
  await expect(reading).rejects.toThrow(/^image 3 .*HTTP 404/);
  await Promise.all(closed);
  expect(responses.size).toBe(6);
});
