import { expect, test } from "vitest";
import { bytesOf } from "../compiler/compile.ts";
import { compileGraph, graphOf, INT8, MIB } from "../compiler/testing/models.ts";
import { bytesAt, planCapacity } from "./capacity.ts";

const ROW_POOL_BYTES = 2 * MIB;
const MODELS = ["qwen3-0.6b", "gemma-3-1b", "qwen3.5-0.8b"];
const compiled = Object.fromEntries(
  MODELS.map((name) => [name, compileGraph(graphOf(name), { capabilities: INT8 })]),
);

function bytesAtLimit({ resources }, capacity) {
  const sizes = resources.map(({ bytes, growth }) =>
    capacity.has(growth?.pool) ? capacity.get(growth.pool) * growth.unitBytes : bytes,
  );
  return sizes.reduce((sum, bytes) => sum + bytes, capacity.get("rows") > 1 ? ROW_POOL_BYTES : 0);
}

test.for(MODELS)("%s stays within any limit, and gives up concurrency only for want of memory", (name) => {
  const needed = bytesOf(compiled[name]);
  const sequences = [0, 1, 10, 40, 400, undefined].map((mebibytes) => {
    const maxMemoryBytes = mebibytes === undefined ? undefined : needed + mebibytes * MIB;
    const capacity = planCapacity(compiled[name], { maxMemoryBytes, speculation: true }, ROW_POOL_BYTES);
    expect(bytesAtLimit(compiled[name], capacity)).toBeGreaterThanOrEqual(needed);
    expect(bytesAtLimit(compiled[name], capacity)).toBeLessThanOrEqual(maxMemoryBytes ?? needed + 768 * MIB);
    return capacity.get("sequences");
  });
  expect(sequences).toEqual(sequences.toSorted());
  expect([sequences[0], ...sequences.slice(-2)]).toEqual([1, 8, 8]);
});

test.for(MODELS)("%s leaves reserved memory free, and a later plan keeps what its pools hold", (name) => {
  const model = compiled[name];
  const limits = { maxMemoryBytes: bytesOf(model) + 400 * MIB, speculation: true };
  const first = planCapacity(model, limits, ROW_POOL_BYTES);
  for (const pool of first.keys()) {
    const held = new Map([
      ["rows", first.get("rows")],
      [pool, first.get(pool)],
    ]);
    const reservedBytes = Math.floor(0.9 * (limits.maxMemoryBytes - bytesAt(model, held, ROW_POOL_BYTES)));
    const later = planCapacity(model, { ...limits, reservedBytes }, ROW_POOL_BYTES, held);
    for (const [each, units] of held) expect(later.get(each)).toBeGreaterThanOrEqual(units);
    expect(bytesAtLimit(model, later) + reservedBytes).toBeLessThanOrEqual(limits.maxMemoryBytes);
  }
  expect(bytesAt(model, first, ROW_POOL_BYTES)).toBe(bytesAtLimit(model, first));
});

test("a later plan adds no sequence where the first had no room for rows", () => {
  const model = compiled["qwen3-0.6b"];
  const limits = { maxMemoryBytes: bytesOf(model) + 100 * MIB };
  const first = planCapacity(model, limits, 90 * MIB);
  const later = planCapacity(model, { ...limits, reservedBytes: MIB }, 90 * MIB, new Map([["rows", 1]]));
  expect([first.get("sequences"), later.get("sequences")]).toEqual([1, 1]);
});

test("by default Qwen3-0.6B caches five chats of 2,048 tokens, however few run at once", () => {
  for (const maxConcurrency of [1, 8]) {
    const capacity = planCapacity(compiled["qwen3-0.6b"], { maxConcurrency }, ROW_POOL_BYTES);
    expect(capacity.get("sequences")).toBe(maxConcurrency);
    expect(capacity.get("pages of window Infinity")).toBeGreaterThanOrEqual(5 * 32);
  }
});

test("a lone request gets rows for drafts, if there is memory to spare", () => {
  const model = compiled["qwen3-0.6b"];
  const rowsWith = (limits) =>
    planCapacity(model, { maxConcurrency: 1, ...limits }, ROW_POOL_BYTES).get("rows");
  expect(rowsWith({ speculation: true })).toBe(8);
  expect(rowsWith({ speculation: false })).toBe(1);
  expect(rowsWith({ speculation: true, maxMemoryBytes: bytesOf(model) })).toBe(1);
});

test("no buffer outgrows a binding", () => {
  const portable = compileGraph(graphOf("qwen3-0.6b"), { contextLength: 16_384 });
  const capacity = planCapacity(portable, { maxMemoryBytes: 2 ** 40 }, ROW_POOL_BYTES);
  // A layer's page takes 256 KiB, and a binding 128 MiB.
  expect(capacity.get("pages of window Infinity")).toBe(512);
});

test("a long context costs no concurrency by default", () => {
  const long = compileGraph(graphOf("qwen3.5-0.8b"), { capabilities: INT8, contextLength: 262_144 });
  expect(planCapacity(long, {}, ROW_POOL_BYTES).get("sequences")).toBe(8);
});
