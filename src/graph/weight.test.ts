/** Recipes against the same operations on plain lists of rows. */
import { expect, test } from "vitest";
import { recipeRow } from "../../kernels/testing/weights.ts";
import { Scope } from "./scope.ts";
import { concatenateRows, everyOtherRow, interleaveRows, sliceRows } from "./weight.ts";

const [EXPERTS, ROWS] = [2, 7];
const range = (length) => Array.from({ length }, (_, index) => index);
const scope = new Scope(new Map(["a", "b"].map((name) => [name, { dtype: "F32", shape: [EXPERTS, ROWS] }])));
const tensors = new Map([
  ["a", Float32Array.from(range(EXPERTS * ROWS), (index) => 100 + index)],
  ["b", Float32Array.from(range(EXPERTS * ROWS), (index) => 200 + index)],
]);
const [a, b] = ["a", "b"].map((name) => scope.vectors(name, EXPERTS, ROWS));
const listOf = (weight) => range(weight.rows).map((row) => recipeRow(tensors, weight, row, 1)[0]);

const RECIPES = {
  whole: a,
  concatenated: concatenateRows([a, b]),
  interleaved: interleaveRows(a, b),
  "interleaved twice": interleaveRows(interleaveRows(a, b), concatenateRows([b, a])),
  "every other row": everyOtherRow(concatenateRows([a, b]), 1),
};

test.for(Object.keys(RECIPES))("any slice or parity of a recipe has its rows: %s", (name) => {
  const weight = RECIPES[name];
  const rows = listOf(weight);
  expect(rows).not.toContain(0);
  for (const first of range(weight.rows)) {
    for (const count of range(weight.rows - first + 1)) {
      const slice = sliceRows(weight, first, count);
      const wanted = rows.slice(first, first + count);
      expect(listOf(slice)).toEqual(wanted);
      expect(slice.pieces.reduce((sum, piece) => sum + piece.rows, 0)).toBe(EXPERTS * count);
      for (const parity of [0, 1]) {
        expect(listOf(everyOtherRow(slice, parity))).toEqual(wanted.filter((_, row) => row % 2 === parity));
      }
    }
  }
});

test("the two parities interleave to one run again, but only in their own order", () => {
  const [even, odd] = [0, 1].map((parity) => everyOtherRow(sliceRows(a, 0, 6), parity));
  expect(interleaveRows(even, odd).pieces).toEqual(sliceRows(a, 0, 6).pieces);
  expect(listOf(interleaveRows(odd, even))).toEqual([108, 107, 110, 109, 112, 111]);
});

test("a vector may have any of the shapes given, and a wrong shape is named", () => {
  expect(scope.vector("a", [ROWS, EXPERTS], [EXPERTS, ROWS])).toMatchObject({ rows: 14, columns: 1 });
  expect(() => scope.vector("a", [14], [14, 1])).toThrow(
    "shape [2, 7], but the config implies [14] or [14, 1]",
  );
  expect(() => scope.tensor("a", [2, 7], { transposed: true })).toThrow("implies [7, 2]");
});
