import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Fields } from "../../src/fields.ts";
import { readRope } from "./rope.ts";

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
