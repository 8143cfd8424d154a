/** What most users run: weights that are quantised on load, with prefill in int8. */
import { expect, test } from "vitest";
import { decodeRows } from "../../kernels/testing/weights.ts";
import { kernelTierOf } from "../../src/compiler/compile.ts";
import { freshRunner, loadForTest } from "../../src/generation/testing/runners.ts";
import { Readback } from "../../src/gpu/readback.ts";
import { describeTiers } from "../../src/gpu/testing/devices.ts";
import { mean, relativeError } from "./distances.ts";
import { readFixture } from "./fixtures.ts";
import { loadOnCpu } from "./testing/on-cpu.ts";

/** How far the weights' rounding may move the mean logits from transformers'. Wrong weights give about 1. */
const MAX_WEIGHT_ERROR = { q8: 0.03, q4: 0.3 };

/** How many inputs share a scale, as in kernels/linear/matmul-tiers.ts. */
const SPANS = { q8: 16, q4: 64 };

function toInt8(row, span) {
  return row.map((value, index) => {
    const first = index - (index % span);
    const step = Math.max(...row.slice(first, first + span).map(Math.abs)) / 127;
    return step && Math.round(value / step) * step;
  });
}

/** Gives the CPU the values that the GPU holds, so that only the kernels' own error is left. */
async function copyWeights({ compiled, executor }, values) {
  for (const resource of compiled.resources.filter(({ kind }) => kind === "matrix")) {
    const contents = await new Readback(executor.device, executor.bufferOf(resource)).read();
    for (const row of decodeRows(resource.part, new Uint32Array(contents)))
      values.get(row.tensor).set(row.values, row.first);
  }
}

describeTiers(
  (tier, tuning) => {
    test.for([
      ["llama", "q8"],
      ["granitemoe", "q4"],
    ])("%s with %s weights gives the reference's logits", async ([name, quantization]) => {
      const programs = await loadForTest(name, { kernels: "auto", ...tuning, quantization });
      expect(kernelTierOf(programs.compiled)).toBe(tier);
      const cpu = await loadOnCpu(name);
      await copyWeights(programs, cpu.values);
      const { ids, expected } = readFixture(name);
      const [exact, imitated] = [cpu.logits(ids), cpu.logits(ids, (row) => toInt8(row, SPANS[quantization]))];

      // From the last position back, so that each rests on keys and values that prefill wrote.
      const runner = freshRunner(programs);
      const errors = { weights: [], imitation: [], kernels: [] };
      for (const { position, logits } of expected.toReversed()) {
        errors.weights.push(relativeError(exact[position], logits));
        errors.imitation.push(relativeError(imitated[position], exact[position]));
        errors.kernels.push(relativeError(await runner.logits(ids.slice(0, position + 1)), exact[position]));
      }
      expect(mean(errors.weights)).toBeLessThanOrEqual(MAX_WEIGHT_ERROR[quantization]);
      // The imitation also rounds the last token, which the GPU leaves to decode in float32.
      expect(mean(errors.kernels)).toBeLessThanOrEqual(mean(errors.imitation));
    });
  },
  ["int8"],
);
