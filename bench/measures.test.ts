import { expect, test } from "vitest";
import { canMeasure } from "./engines.ts";
import { figureOf } from "./measures.ts";
import { difference } from "./page/accuracy.ts";

test("an engine is given only the measures that it can take", () => {
  const enginesFor = (name, model) =>
    ["shaderlm", "wllama", "transformers.js", "llama.cpp"].filter((engine) =>
      canMeasure(engine, name, { model }),
    );
  expect(enginesFor("concurrent-8")).toEqual(["shaderlm", "wllama", "llama.cpp"]);
  expect(enginesFor("first-token-busy")).toEqual(["shaderlm", "wllama"]);
  expect(enginesFor("concurrent-constrained")).toEqual(["shaderlm"]);
  expect(enginesFor("concurrent-constrained", "a/real-model")).toEqual([]);
});

test("a spread has the median, the lowest and the highest", () => {
  const samples = { "prefill-512": [512, 64, 256, 128] };
  expect(figureOf(samples, "prefill-512")).toEqual({ median: 3000, lowest: 1000, highest: 8000 });
});

test("logits are compared by relative L2 and by KL divergence from the reference", () => {
  expect(difference(Float32Array.of(3, 5), Float32Array.of(3, 4)).relativeL2).toBeCloseTo(0.2);
  // The reference is (1/4, 3/4) and ours is (1/2, 1/2).
  const { klDivergence } = difference(Float32Array.of(7, 7), Float32Array.of(0, Math.log(3)));
  expect(klDivergence).toBeCloseTo(0.25 * Math.log(0.5) + 0.75 * Math.log(1.5), 6);
  expect(() => difference(Float32Array.of(Number.NaN), Float32Array.of(1))).toThrow("not finite");
});
