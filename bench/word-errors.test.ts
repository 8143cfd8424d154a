import { expect, test } from "vitest";
import { wordErrors } from "./word-errors.ts";

test("spelling does not count, and each wrong, missing or extra word counts once", () => {
  expect(wordErrors("mister Smith dials one two", " Mr. Smith, dials 12.")).toEqual({ errors: 0, words: 5 });
  expect(wordErrors("a b c d e f", "a x c e f g")).toEqual({ errors: 3, words: 6 });
  expect(wordErrors("a b", "")).toEqual({ errors: 2, words: 2 });
});
