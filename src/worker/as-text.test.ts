import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test, vi } from "vitest";
import { fromText, toText } from "./as-text.ts";

test("text holds a schema with a property named __proto__", async () => {
  const json = '{"properties":{"a":{},"__proto__":{"const":{"__proto__":1}},"then":{}}}';
  expect(JSON.stringify(fromText(await toText(JSON.parse(json))))).toBe(json);
});

test.each([
  ["of another realm", () => runInNewContext("Float32Array.of(1, 2, 3)").subarray(1)],
  ["in shared memory", () => Object.assign(new Float32Array(new SharedArrayBuffer(8)), [2, 3])],
])("text holds a copy of samples %s", async (_kind, make) => {
  expect(new Float32Array(fromText(await toText(make())).buffer)).toEqual(Float32Array.of(2, 3));
});

test("text holds a Blob of another realm", async () => {
  const blob = new Blob(["abc"]);
  vi.stubGlobal("Blob", class {});
  onTestFinished(() => vi.unstubAllGlobals());
  expect(await fromText(await toText(blob)).text()).toBe("abc");
});
