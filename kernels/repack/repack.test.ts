/** The search for four-bit ranges, against min-max rounding of the same weights. */
import { expect, test } from "vitest";
import { uploaded } from "../../src/checkpoint/quantized/testing/uploaded.ts";
import { openTestDevice } from "../../src/gpu/testing/devices.ts";
import { RandomCheckpoint } from "../testing/checkpoint.ts";
import { noise } from "../testing/random.ts";

const [ROWS, COLUMNS] = [150, 192];
const bell = (index) => 0.01 * (noise(0, index) + noise(1, index) + noise(2, index));
const isMarked = (index) => index % 64 === 21;

/** The squared error of the search, over that of min-max: in the marked columns, and in all. */
async function errorRatios({ valueAt = bell, gainAt = () => 1, addend = 0 }) {
  const { device } = await openTestDevice();
  const source = new RandomCheckpoint();
  const weight = source.weight([2, ROWS, COLUMNS], { valueAt });
  const gain = { ...source.weight([COLUMNS], { valueAt: gainAt }), addend };
  const stored = source.values.get(weight.name);
  const errorsOf = async ({ gain, minMax }) => {
    const files = { source, checkpoint: source.tensors, quantization: "q4", minMax };
    const { rows } = await uploaded(device, { ...weight, hints: { gain } }, files);
    return rows.flat().map((value, index) => (value - stored[index]) ** 2);
  };
  const [searched, plain] = [await errorsOf({ gain }), await errorsOf({ minMax: true })];
  const sum = (errors, counts) =>
    errors.reduce((total, error, index) => total + (counts(index) ? error : 0), 0);
  const [marked, all] = [isMarked, () => true].map((counts) => sum(searched, counts) / sum(plain, counts));
  return { marked, all, searched };
}

test("where inputs are alike, the search lowers the error", async () => {
  const { marked, all } = await errorRatios({});
  expect(all).toBeLessThan(0.86);
  expect(marked).toBeGreaterThan(0.7);
});

test.for([
  ["a large gain", { gainAt: (index) => (isMarked(index) ? -64 : 1) }],
  [
    "a large gain that is stored less one",
    { gainAt: (index) => (isMarked(index) ? 0 : 1 / 64 - 1), addend: 1 },
  ],
  ["unusually small weights", { valueAt: (index) => bell(index) * (isMarked(index) ? 0.3 : 1) }],
])("an input with %s is rounded far better, at little cost to the rest", async ([, options]) => {
  const { marked, all } = await errorRatios(options);
  expect(marked).toBeLessThan(0.2);
  expect(all).toBeLessThan(1.1);
});

test("zeros, constants, dead columns and gains of zero do no harm", async () => {
  const groups = [
    () => 0,
    () => -0.75,
    (index) => 3e5 * bell(index),
    (index) => (index % 2 ? 0 : bell(index)),
  ];
  const { all, searched } = await errorRatios({
    valueAt: (index) => groups[Math.floor(index / 64) % 4](index),
    gainAt: (index) => (index < 64 ? 0 : index % 3),
  });
  expect(all).toBeLessThan(1.5);
  expect(searched.filter((error, index) => Math.floor(index / 64) % 4 < 2 && error !== 0)).toEqual([]);
});
