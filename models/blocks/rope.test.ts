import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Fields } from "../../src/fields.ts";
import { readMaxPositions, readRope } from "./rope.ts";

const cases = JSON.parse(
  readFileSync(new URL("../../e2e/fixtures/recorded/rope.json", import.meta.url), "utf8"),
);
const bitsOf = (numbers) => [...new Int32Array(Float32Array.from(numbers).buffer)];

function expectFrequencies(frequencies, expected) {
  expect(frequencies).toHaveLength(expected.length);
  expect(frequencies).toEqual(frequencies.map(Math.fround));

  // PyTorch's `pow` now and then misses the nearest float32 by one step, which a division can make two.
  const theirs = bitsOf(expected);
  const misses = bitsOf(frequencies)
    .map((bits, pair) => Math.abs(bits - theirs[pair]))
    .filter(Boolean);
  expect(misses.length).toBeLessThanOrEqual(2);
  expect(Math.max(0, ...misses)).toBeLessThanOrEqual(2);
}

test.each(cases)("transformers' frequencies: $name", ({ config, rope }) => {
  const { frequencies, magnitude, long } = readRope(new Fields(config, "config.json"), config.head_dim, {
    partial: true,
  });
  expect(magnitude).toBeCloseTo(rope.magnitude, 12);
  expectFrequencies(frequencies, rope.frequencies);
  expect(long?.after).toBe(rope.long?.after);
  if (long) expectFrequencies(long.frequencies, rope.long.frequencies);
});

const YARN = { rope_type: "yarn", factor: 4, original_max_position_embeddings: 32_768 };

test.each([
  [{}, 40_960],
  [{ rope_scaling: YARN }, 131_072],
  [{ rope_scaling: { ...YARN, rope_type: undefined, type: "yarn" } }, 131_072],
  [{ rope_parameters: YARN }, 131_072],
  [{ rope_parameters: { full_attention: YARN, sliding_attention: {} } }, 131_072],
  [{ rope_scaling: { rope_type: "yarn", factor: 2 } }, 81_920],
  [{ rope_scaling: { ...YARN, factor: 1.3 } }, 42_598],
  [{ rope_scaling: { ...YARN, factor: 1 } }, 40_960],
  [{ rope_scaling: { ...YARN, factor: null } }, 40_960],
  [{ rope_scaling: { ...YARN, factor: 1e20 } }, 2 ** 31],
  [{ rope_scaling: { ...YARN, rope_type: "llama3" } }, 40_960],
])("a config of 40,960 positions with %j takes %i", (rope, positions) => {
  expect(readMaxPositions(new Fields({ max_position_embeddings: 40_960, ...rope }, "config.json"))).toBe(
    positions,
  );
});
