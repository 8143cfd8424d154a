/**
 * Runners on the tiny checkpoints. The options are those of e2e/accuracy/families.test.ts, so that a software GPU
 * compiles most of their pipelines once for both.
 */
import { onTestFinished } from "vitest";
import { readFixture } from "../../../e2e/accuracy/fixtures.ts";
import { noise } from "../../../kernels/testing/random.ts";
import { openDevice } from "../../gpu/device.ts";
import { testGpu } from "../../gpu/testing/devices.ts";
import { loadPrograms } from "../../runtime/programs.ts";
import { openFolderSource } from "../../sources/folder-source.ts";
import { Runner } from "../runner.ts";
import { GREEDY } from "./sampling.ts";

/** Sums in another order round a few keys and values to the neighbouring f16. */
export const MAX_RELATIVE_ERROR = 5e-4;

export async function load(name, tuning) {
  const device = await openDevice(await testGpu(), { portable: true });
  const source = await openFolderSource(readFixture(name).folder);
  return loadPrograms(device, source, { quantization: "none", maxChunkTokens: 64, ...tuning });
}

export async function loadForTest(name, tuning) {
  const programs = await load(name, tuning);
  onTestFinished(() => programs.executor.device.destroy());
  return programs;
}

/** A runner that takes the cache for empty. Its pace is fixed, so that no test depends on the GPU's speed. */
export function freshRunner(programs, { decode = 4, prefill = Infinity, onSubmit } = {}) {
  return new Runner(programs, {
    roundTripMs: 0,
    budget: (work) => ({ decode, prefill })[work],
    dispatchLimit: () => Infinity,
    measure(_work, _units, done) {
      onSubmit?.();
      return done;
    },
  });
}

/** Left alone, a random model says one token for ever, and a reply would show no mistake. */
export const NO_REPEATS = { ...GREEDY, presencePenalty: 1000 };

export const request = (prompt, options) => ({
  prompt,
  maxTokens: 12,
  endTokens: new Set(),
  sampling: NO_REPEATS,
  ...options,
});

export async function reply(runner, prompt, options) {
  const result = { tokens: [], logprobs: [] };
  for await (const { tokens, logprobs = [], cachedTokens } of runner.generate(request(prompt, options))) {
    result.tokens.push(...tokens);
    result.logprobs.push(...logprobs);
    result.cachedTokens = cachedTokens;
  }
  return result;
}

/** Gives whole numbers below a limit, the same ones for the same seed. */
export function seeded(seed) {
  let draws = 0;
  return (limit) => Math.floor((noise(seed, draws++) / Math.sqrt(12) + 0.5) * limit);
}
