import { expect, test } from "vitest";
import { StopStrings } from "./stop-strings.ts";

function shown(stops, pieces) {
  const filter = new StopStrings(stops);
  return [...pieces.map((piece) => filter.push(piece)), filter.end()];
}

test("holds back only what may be the start of a stop string", () => {
  expect(shown(["END"], ["an E", "N", "Tity E"])).toEqual(["an ", "", "ENTity ", "E"]);
  expect(shown([], ["a", "b"])).toEqual(["a", "b", ""]);
});

test("cuts at the stop string that starts first, and shows nothing after it", () => {
  expect(shown(["c", "bc"], ["abcd", "more"])).toEqual(["a", "", ""]);
});

test("does not split a character that shares its first half with a stop string", () => {
  expect(shown(["🙂!"], ["🙃", "🙂", "!"])).toEqual(["🙃", "", "", ""]);
});

test("finds a stop string that overlaps itself, however the text is cut", () => {
  const text = "aabaabaaab-";
  for (let cuts = 0; cuts < 2 ** (text.length - 1); cuts++) {
    const pieces = [...text].map((letter, index) => letter + ((cuts >> index) & 1 ? "|" : "")).join("");
    expect(shown(["abaaab"], pieces.split("|")).join("")).toBe("aaba");
  }
});
