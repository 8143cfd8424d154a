import { expect, test } from "vitest";
import { bytesOf } from "./compile.ts";
import { addQuantizationHints } from "./quantization-hints.ts";
import { compileGraph, fewLayersOf, graphOf, INT8, MIB, PORTABLE } from "./testing/models.ts";

const guided = ({ operations, logits }) => ({ operations: addQuantizationHints(operations), logits });
const small = guided(fewLayersOf("qwen3-0.6b"));
const outOfMemory = (message) =>
  expect.objectContaining({ code: "out-of-memory", message: expect.stringMatching(message) });

test.for([
  ["qwen3-0.6b", "q8"],
  ["qwen3-8b", "q4+"],
])('"auto" gives %s %s', ([name, quantization]) => {
  expect(compileGraph(guided(graphOf(name)), { quantization: "auto" }).options.quantization).toBe(
    quantization,
  );
});

test("the output head has eight bits only where that fits and costs little", () => {
  const large = guided(graphOf("qwen3-8b", { num_hidden_layers: 12, vocab_size: 32_000 }));
  const mixed = compileGraph(large, { quantization: "auto" });
  const eightBit = mixed.resources.filter(({ part }) => part?.format.name === "q8");
  expect(new Set(eightBit.map(({ part }) => part.weight.name))).toEqual(new Set(["lm_head.weight"]));

  const formatWithin = (graph, maxMemoryBytes) =>
    compileGraph(graph, { quantization: "auto", maxMemoryBytes }).options.quantization;
  expect(formatWithin(large, bytesOf(mixed, "matrix", "cache"))).toBe("q4");
  // Its head is most of its weights.
  expect(formatWithin(small, bytesOf(compileGraph(small, { quantization: "q8" }), "matrix", "cache"))).toBe(
    "q4",
  );
});

test('"auto" does not round a pre-quantised checkpoint again for its size alone', () => {
  const { operations, logits } = graphOf("qwen3-8b", { num_hidden_layers: 6 });
  const pack = ({ storage, ...piece }) => {
    const values = { ...storage.values, type: "E4M3", bits: 8 };
    return { ...piece, storage: { ...storage, values, scales: { ...storage.values, cellColumns: 128 } } };
  };
  const quantized = operations.map((each) =>
    each.kind === "linear"
      ? { ...each, weight: { ...each.weight, pieces: each.weight.pieces.map(pack) } }
      : each,
  );
  const { resources } = compileGraph({ operations: quantized, logits }, { quantization: "auto" });
  expect(new Set(resources.flatMap(({ part }) => part?.format.name ?? []))).toEqual(new Set(["fp8", "q8"]));
});

test("a shrinking budget costs the long chunk, then four bits, and then the load", () => {
  const within = (maxMemoryBytes) => compileGraph(small, { quantization: "auto", maxMemoryBytes });
  const roomy = within(undefined);
  const tight = within(bytesOf(roomy) - 1);
  expect(tight.options.quantization).toBe("q8");
  expect(tight.options.chunkTokens).toBeLessThan(roomy.options.chunkTokens);
  expect(bytesOf(tight)).toBeLessThan(bytesOf(roomy));

  const budget = bytesOf(roomy, "matrix");
  expect(within(budget).options.quantization).toBe("q4");
  expect(bytesOf(within(budget))).toBeLessThanOrEqual(budget);
  expect(() => within(50 * MIB)).toThrow(
    outOfMemory(/needs [\d.]+ MiB.*maxMemoryBytes is 50.0 MiB. No option makes it fit/),
  );
});

test("a format that was asked for is never traded for memory", () => {
  const maxMemoryBytes = bytesOf(compileGraph(small, { quantization: "q8" }), "matrix");
  expect(() => compileGraph(small, { quantization: "q8", maxMemoryBytes })).toThrow(
    outOfMemory(/maxMemoryBytes/),
  );
});

test.for([
  ["none", 4096, 300, 'quantization "q8"'],
  ["q4", 16_384, 150, "a contextLength of 4096"],
  ["q8", 16_384, 260, 'quantization "q4", or with a contextLength of 4096'],
  ["q8", 16_384, 150, 'quantization "q4" and a contextLength of 4096'],
])(
  "a refusal of %s and %d tokens in %d MiB says that %s fits",
  ([quantization, contextLength, mib, advice]) => {
    expect(() => compileGraph(small, { quantization, contextLength, maxMemoryBytes: mib * MIB })).toThrow(
      `It would fit with ${advice}.`,
    );
  },
);

test("a cache that no binding holds is refused, with the context that caused it", () => {
  expect(() => compileGraph(small, { contextLength: 40_960 })).toThrow(
    outOfMemory(/40960.*160.0 MiB.*128.0 MiB/),
  );
  expect(compileGraph(small, { contextLength: 40_960, capabilities: INT8 }).options.contextLength).toBe(
    40_960,
  );
});

test("an expert that no binding holds is refused by name", () => {
  const capabilities = { ...PORTABLE, maxBindingBytes: MIB / 2 };
  expect(() => compileGraph(fewLayersOf("granite-1b-a400m"), { capabilities })).toThrow(
    outOfMemory(/experts.*gate_proj/),
  );
});

test("a short context gets one short prefill program", () => {
  expect(
    compileGraph(small, { contextLength: 10 }).stages.prefill.map(({ target }) => target.tokens),
  ).toEqual([64]);
});

test("neither activations nor a window's cache grow with the context", () => {
  const gemma = graphOf("gemma-3-1b", { num_hidden_layers: 2 });
  const [short, long] = [4096, 32_768].map((contextLength) => compileGraph(gemma, { contextLength }));
  expect(bytesOf(long, "activation", "cache")).toBe(bytesOf(short, "activation", "cache"));
});
