import { expect, test } from "vitest";
import codes from "../../../e2e/speech/fixtures/languages.json";
import { LANGUAGES, languageCodeOf } from "./languages.ts";

test("every name and code that transformers knows means the same here", () => {
  for (const [name, code] of Object.entries(codes))
    expect([name, code].map(languageCodeOf)).toEqual([code, code]);
  expect([...LANGUAGES.keys()].sort()).toEqual([...new Set(Object.values(codes))].sort());
});

test("a language may be spelt as people and browsers do", () => {
  expect(["DE", " de-AT ", "de_DE.UTF-8", "German", "<|de|>"].map(languageCodeOf)).toEqual(
    Array(5).fill("de"),
  );
  expect(["nb-NO", "fil", "zh-Hant-TW"].map(languageCodeOf)).toEqual(["no", "tl", "zh"]);
  expect(["klingon", "constructor", "-"].map(languageCodeOf)).toEqual(Array(3).fill(undefined));
});
