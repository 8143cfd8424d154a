import { expect, test } from "vitest";
import { readChoice, readNumber, readSchema } from "./rules.ts";

test.each([
  ["temperature", " ", undefined],
  ["temperature", "0,7", 0.7],
  ["temperature", "1,000", 1],
  ["temperature", ".5", 0.5],
  ["temperature", "０．７", 0.7],
  ["topK", "-1", -1],
  ["presencePenalty", "-0.5", -0.5],
  ["seed", "-7", -7],
  ["maxTokens", "1e3", 1000],
  ["contextLength", "4,096", 4096],
  ["contextLength", "4.096", 4096],
  ["contextLength", "4096.0", 4096],
])("%s %j is %s", (name, typed, value) => {
  expect(readNumber(name, typed)).toEqual({ value });
});

test.each([
  ["temperature", "-1"],
  ["temperature", "warm"],
  ["temperature", "0x1"],
  ["temperature", "0,7,1"],
  ["topP", "90"],
  ["topK", "2.5"],
  ["minP", "1.1"],
  ["repetitionPenalty", "0"],
  ["presencePenalty", "3"],
  ["seed", "1e30"],
  ["maxTokens", "0"],
  ["maxTokens", "Infinity"],
  ["contextLength", "0"],
  ["contextLength", "1e999"],
])("%s %j is a fault", (name, typed) => {
  expect(readNumber(name, typed)).toEqual({ fault: expect.stringMatching(/^Enter a /) });
});

test("an unknown choice is the default, and a schema is a JSON object", () => {
  expect(["q4", "q2", "constructor"].map((stored) => readChoice("quantization", stored))).toEqual([
    "q4",
    "auto",
    "auto",
  ]);
  expect(readSchema(' {"type": "string"} ')).toEqual({ value: { type: "string" } });
  for (const typed of ["{oops", "null", "7", "[]"]) expect(readSchema(typed).fault).toMatch(/^not /);
});
