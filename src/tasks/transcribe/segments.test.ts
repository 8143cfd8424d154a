import { expect, test } from "vitest";
import { splitSegments } from "./segments.ts";

/** Token 100 is 0 s, and lower ones are text. */
test.for([
  ["nothing", [], [[0, 50]], 50],
  ["a segment with no end", [101, 1, 2], [[0, 2]], 50],
  ["a segment from zero with no end", [100, 1, 2], [[0, 50]], 50],
  ["one segment, which starts with its window", [105, 1, 110], [[0, 20]], 50],
  [
    "two whole segments",
    [100, 1, 105, 107, 2, 110],
    [
      [0, 10],
      [14, 20],
    ],
    50,
  ],
  ["a start with no text", [100, 1, 105, 107], [[0, 10]], 10],
  [
    "a segment that is cut off",
    [100, 1, 105, 105, 2, 109, 109, 3],
    [
      [0, 10],
      [10, 18],
    ],
    18,
  ],
])("%s", ([, tokens, times, advance]) => {
  const result = splitSegments(tokens, { firstTimestamp: 100, frames: 50 });
  expect([result.spans.map(({ start, end }) => [start, end]), result.advance]).toEqual([times, advance]);
});
