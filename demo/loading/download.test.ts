import { expect, test } from "vitest";
import { followDownload } from "./download.ts";

const report = (fields) => ({
  phase: "weights",
  status: "loading",
  totalBytes: 100e6,
  loadedBytes: 0,
  cachedBytes: 0,
  receivedBytes: 0,
  ...fields,
});

test("a resumed download starts where it stopped, and reading the cache moves neither bar nor speed", () => {
  const lineAt = followDownload(60e6);
  expect(lineAt(report(), 0)).toEqual({ text: "60 MB of 100 MB", fraction: 0.6 });
  expect(lineAt(report({ loadedBytes: 50e6, cachedBytes: 50e6, receivedBytes: 52e6 }), 1000)).toEqual({
    text: "62 MB of 100 MB · 2 MB/s · 19 s left",
    fraction: 0.62,
  });
});

test("a silence shows before the engine calls it a failure, and ends with the next byte", () => {
  const lineAt = followDownload(0);
  lineAt(report({ receivedBytes: 1e6 }), 0);
  expect(lineAt(report({ receivedBytes: 1e6 }), 4000).text).toBe(
    "1 MB of 100 MB · waiting for the connection…",
  );
  expect(lineAt(report({ receivedBytes: 2e6 }), 5000).text).toMatch(/^2 MB of 100 MB · 200 kB\/s/);
});

test("a model on this device shows its way to the GPU, and never waits for the connection", () => {
  const lineAt = followDownload(100e6);
  const progress = report({ loadedBytes: 30e6, cachedBytes: 30e6, receivedBytes: 30e6 });
  lineAt(progress, 0);
  expect(lineAt(progress, 9000)).toEqual({ text: "30 MB of 100 MB, from this device", fraction: 0.3 });
});
